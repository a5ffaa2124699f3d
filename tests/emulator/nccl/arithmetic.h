#pragma once

#include <cstddef>
#include <span>

#include "nccl/api.h"

namespace frit::emulator {

namespace nccl = distributed::nccl;

/// Fails for a type that Frit does not declare.
size_t bytes_of(nccl::Type type);

/// One step of a reduction, with NCCL's manners: it rounds, and a maximum or minimum drops a NaN.
void accumulate(std::span<std::byte> totals, const std::byte* terms, nccl::Type type, nccl::Op op);

}  // namespace frit::emulator
