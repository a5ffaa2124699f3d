#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/communicator.h"

namespace frit::distributed {

/// Reduces two or more arrays of `count` elements on the queue's device, in order, into `target`,
/// which may be one of them. Halves are combined in float32, and rounded once.
using Combiner = void (*)(std::span<const std::byte* const> operands, std::byte* target,
                          int64_t count, DType dtype, ops::Combine reduction,
                          const runtime::Queue& queue);

}  // namespace frit::distributed
