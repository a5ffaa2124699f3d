#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace frit::segment {

/// The part of a graph that one step computes.
struct Piece {
  struct Result {
    graph::Value value;
    /// Which of the whole graph's outputs it is, if it is not an intermediate.
    std::optional<int> output;
  };

  std::vector<Result> results;
  /// Inputs of the whole graph, the results of earlier pieces, and dynamic slices of either.
  std::vector<graph::Value> sources;
  /// Its inputs are `sources`, and its outputs `results`, in order.
  graph::Graph graph;
  /// What each node of the whole graph that it has is in `graph`.
  std::map<graph::Value, graph::Value> images;
  /// The collective or the loop that it is, if it is no kernel. It then has results and no more.
  std::optional<graph::Value> node;
};

/// The piece of `graph` between `results` and the inputs, or the tensors that are `stored` by then.
Piece extract(const graph::Graph& graph, std::vector<Piece::Result> results,
              const std::function<bool(graph::Value)>& stored);

}  // namespace frit::segment
