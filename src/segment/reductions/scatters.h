#pragma once

#include "segment/example.h"

namespace frit::segment {

/// Adds an overwriting scatter to `graph`, for a GPU. If its axis is long, every update first takes
/// the value of the last one that has its index, so that threads may store them in any order.
///
///   indices [4, 7, 4], updates [a, b, c]      last[4] = 2, last[7] = 1;  updates [c, b, c]
graph::Value add_settled_scatter(graph::Graph& graph, const graph::Scatter& scatter,
                                 std::vector<graph::Value> operands, sym::Assumptions& assumptions);

}  // namespace frit::segment
