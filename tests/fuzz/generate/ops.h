#pragma once

#include <vector>

#include "generate/builder.h"

// Shorthand for adding nodes. Nothing here is random.

namespace frit::fuzz {

Value apply(Builder& builder, Op op, std::vector<Value> operands);
Value constant(Builder& builder, const Number& number, DType dtype);

/// Adds nothing if `x` has the dtype already.
Value cast(Builder& builder, Value x, DType dtype);

Value slice(Builder& builder, Value x, int axis, const Expr& start, const Expr& extent,
            int64_t step = 1);

/// Reshapes `count` axes from `axis` on into `extents`.
///
///   [2, 3, 4, 5], axis 1, count 2, extents {12}   ->   [2, 12, 5]
Value replace_axes(Builder& builder, Value x, int axis, int count, const Shape& extents);

Value unsqueeze(Builder& builder, Value x, int axis);

/// Flattens `axis` and the one after it.
Value merge(Builder& builder, Value x, int axis);

}  // namespace frit::fuzz
