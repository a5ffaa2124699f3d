#pragma once

#include "generate/builder.h"

// What the generators of products and of chains share.

namespace frit::fuzz {

DType draw_float(Random& random);

/// Small whole numbers, so that no order of the terms changes a sum. Those of an input reach the
/// product through views and casts alone.
Value draw_factor(Builder& builder, Shape shape, DType dtype);

/// `a` times a new operand with `columns`, in one of the forms that the node takes.
Value times_new_operand(Builder& builder, Value a, const Expr& columns);

/// An extent of at most `limit`, which may differ between calls.
Expr draw_size(Builder& builder, int64_t limit);

}  // namespace frit::fuzz
