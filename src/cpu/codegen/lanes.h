#pragma once

#include <span>

#include "cpu/codegen/writer.h"
#include "graph/op.h"

// Instructions that move values between lanes.

namespace frit::cpu {

/// The constant 0, 1, 2, ...
Value lane_numbers(Writer& writer, Type type);

Value write_splat(const Value& scalar, int lanes);

/// Lane `k` is element `picks[k]` of the sources laid end to end. All have the result's type.
Value write_shuffle(std::span<const Value> sources, std::span<const int> picks);

/// The scalar that combines the lanes of `value`, which may be a scalar already.
Value combine_lanes(graph::Op combiner, Value value);

}  // namespace frit::cpu
