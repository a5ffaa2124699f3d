#pragma once

#include <span>

#include "cpu/codegen/writer.h"
#include "graph/op.h"

namespace frit::cpu {

/// Writes `op` on operands that have one number of lanes, a power of two up to 64. The divisor of
/// an integer `Div` or `Rem` must not be zero in any lane. May open new blocks.
Value write_elementwise(graph::Op op, DType result, std::span<const Value> operands);

/// The scalar that combines the lanes of `value`, which may be a scalar already.
Value combine_lanes(graph::Op combiner, Value value);

}  // namespace frit::cpu
