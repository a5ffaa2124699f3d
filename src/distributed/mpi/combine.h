#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/communicator.h"

namespace frit::distributed {

/// The maximum or minimum that does to bytes what a reduction does to bools.
ops::Combine on_bytes(ops::Combine of_bools);

/// Reduces two or more arrays of `count` elements in the host's memory, in order, into `target`,
/// which may be one of them. Halves are combined in float32, and rounded once.
void combine(std::span<const std::byte* const> terms, std::byte* target, int64_t count, DType dtype,
             ops::Combine reduction);

}  // namespace frit::distributed
