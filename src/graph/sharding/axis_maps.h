#pragma once

#include <vector>

#include "frit/combine.h"
#include "graph/graph.h"

namespace frit::graph {

/// Along which axes a node can be computed block by block, as in an einsum. Axes with one *label*
/// must be cut alike. Those of the result are labelled 0, 1 and so on.
///
///   matmul(a[m, k], b[k, n])     a has {0, 2} and b has {2, 1}; label 2 is summed
///   slice(x[m, n], axis 1)       x has {0, kWhole}, and axis 1 of the result cannot be cut
struct AxisMap {
  /// For an axis that a rank needs all of.
  static constexpr int kWhole = -1;

  std::vector<std::vector<int>> operands;
  /// For each axis of the result.
  std::vector<bool> can_cut;
  /// Those beyond the result's are reduced, so cutting one leaves a partial result on each rank.
  int label_count = 0;
  ops::Combine combiner = ops::Combine::Sum;
};

/// A reshape's extent may be -1 in a call, so its shape has a case for that. This leaves out the
/// cases that cannot arise, since the extent is made of the inputs' own.
Shape plain_shape(const Graph& graph, const Node& node);

AxisMap axis_map(const Graph& graph, const Node& node);

}  // namespace frit::graph
