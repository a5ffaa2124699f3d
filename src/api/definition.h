#pragma once

#include <map>
#include <vector>

#include "api/integers.h"
#include "graph/graph.h"

namespace frit::api {

/// All that a `Fusion` has recorded.
struct Definition {
  graph::Graph graph;
  Integers integers;
  /// The layouts that `stride_order` asked for, should those values become outputs.
  std::map<graph::Value, std::vector<int>> axis_orders;
};

/// The inputs of `graph`, and the nodes that its outputs need. This is what lets an operator fail
/// halfway: the nodes that it had added by then are never checked or run.
graph::Graph live_part(const graph::Graph& graph);

}  // namespace frit::api
