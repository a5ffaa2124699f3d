#pragma once

#include <vector>

#include "generate/builder.h"

// What the generators of reductions, gathers and scatters share.

namespace frit::fuzz {

/// Whole numbers made from `x`: from 0 to 3 for a sum, and 1 or -1 for a product.
Value small_and_whole(Builder& builder, Value x, Op combiner, DType dtype);

Op draw_combiner(Random& random);

/// Some axes of `x`, which has one, in rising order: the last, the first, any one, several or all.
std::vector<int> draw_axes(Builder& builder, Value x);

/// A reduction of `x`, which is exact, whose result does not depend on the order of its terms.
/// Floats are made small and whole before they are added or multiplied, and lose the sign of a zero
/// after they are compared. `combiner` accepts the dtype, which the result has too.
Value reduce_exactly(Builder& builder, Value x, Op combiner, const std::vector<int>& axes);

/// Terms for a scan or a scatter, which a CPU combines in order, and so exactly whatever they are.
/// A GPU has an order of its own, so there floats are made so that it cannot show.
Value as_ordered_terms(Builder& builder, Value x, Op combiner);

/// `x`, padded if need be so that `axis` has an element to point to in every call.
Value with_an_element(Builder& builder, Value x, int axis);

/// Indices of `shape`, in range for an axis of `extent`, which is never 0.
Value draw_indices(Builder& builder, const Shape& shape, const Expr& extent);

}  // namespace frit::fuzz
