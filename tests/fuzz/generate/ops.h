#pragma once

#include <vector>

#include "generate/builder.h"

// Shorthand for adding nodes. Nothing here is random.

namespace frit::fuzz {

Value apply(Builder& builder, Op op, std::vector<Value> operands);
Value constant(Builder& builder, const Number& number, DType dtype);

/// `x`, if operators compute on its dtype. Else its real part, or the bits of an 8-bit float.
Value computable(Builder& builder, Value x);

/// Adds nothing if `x` has the dtype already. Where the graph has no such cast, the result is only
/// made from `x`, and need not equal it.
Value cast(Builder& builder, Value x, DType dtype);

/// A `Where`, which for complex branches is one on their parts.
Value where(Builder& builder, Value condition, Value a, Value b);

/// The real part of `z` if `part` is 0, and the imaginary part if it is 1.
Value part_of(Builder& builder, Value z, int part);
Value complex_of(Builder& builder, Value real, Value imaginary);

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
