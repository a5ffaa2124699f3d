#pragma once

#include <optional>
#include <vector>

#include "segment/example.h"

// A *dependent* reduction needs an earlier one over the same row, so it would read the row again.
// These are the kinds that can be done in the earlier one's pass. They are made of primitives, so
// they are also found in a softmax, an argmax or a variance that is written by hand.

namespace frit::segment {

/// How many elements a reduction along `axes` combines.
Expr row_length(const Shape& shape, const std::vector<int>& axes);

/// A float32 sum of `x - centre`, or of its square.
struct CentredSum {
  Value x;
  /// With extent 1 along the reduced axes.
  Value centre;
  bool is_squared = false;
};

/// Finds only those whose centre is the mean of `x`, so that an infinite element makes both forms
/// NaN.
std::optional<CentredSum> find_centred_sum(const Graph& graph, Value sum);

/// `x - shift`, where the shift of each row is `maximum`, the greatest of that row of `x`, or else
/// a constant. Any other shift might be -inf beside a finite maximum.
struct BelowMaximum {
  Value x;
  Value maximum;
  Value shift;
};

std::optional<BelowMaximum> find_below_maximum(const Graph& graph, Value difference,
                                               const std::vector<int>& axes);
/// Of a sum of the exponentials of those.
std::optional<BelowMaximum> find_sum_of_exponentials(const Graph& graph, Value sum);

/// A minimum or a maximum of `where(x == extreme, picked, otherwise)`, as in an argmax.
struct PickAtExtreme {
  Value x;
  /// The greatest or the least of each row of `x`.
  Value extreme;
  Value picked;
  /// A scalar.
  Value otherwise;
  /// Whether a NaN in `x` counts as equal.
  bool picks_at_nan = false;
};

std::optional<PickAtExtreme> find_pick_at_extreme(const Graph& graph, Value reduction);

}  // namespace frit::segment
