#pragma once

#include <functional>

#include "generate/builder.h"

// Random choices that generators share: which tensor to work on, and what to combine it with.

namespace frit::fuzz {

DType draw_dtype(Random& random);

/// One that `op` accepts.
DType draw_dtype(Random& random, Op op);

/// Favours the last axis, which becomes the vector loop. `x` has one.
int draw_axis(Builder& builder, Value x);

/// `draw()` for all the calls; in a symbolic case, sometimes for each.
PerCall draw_per_call(Builder& builder, const std::function<int64_t()>& draw);

/// An extent of at most `whole`.
Expr draw_part(Builder& builder, const Expr& whole);

/// A tensor from the pool, most often the newest that `suits`. The first input, if none does.
Value pick(Builder& builder, const std::function<bool(Value)>& suits);
Value pick_any(Builder& builder);

/// An exact tensor, cast if need be, that `op` can take.
Value pick_operand(Builder& builder, Op op);

/// `x`, or `x` with an axis if it has none.
Value with_an_axis(Builder& builder, Value x);

Value pick_with_an_axis(Builder& builder);

/// A constant, a scalar input, an extent or an input of rank 0.
Value draw_scalar_operand(Builder& builder, DType dtype);

/// Pads `x` with such a scalar. A complex `x` gets the same one in both parts.
Value pad_with_any(Builder& builder, const graph::Pad& pad, Value x);

/// A tensor of `shape` that any operator but `Bitcast` tolerates: one from the pool, or a new input
/// or iota, seen directly or through a view.
Value draw_tensor_operand(Builder& builder, const Shape& shape, DType dtype);

/// Either of the above.
Value draw_operand(Builder& builder, const Shape& shape, DType dtype);

}  // namespace frit::fuzz
