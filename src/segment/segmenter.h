#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "symbolic/assumptions.h"

namespace frit::segment {

/// A tensor that one kernel writes to memory for later ones to read.
struct Cut {
  graph::Value value;
  std::string reason;
};

/// The part of a graph that one kernel computes.
struct Piece {
  /// Its inputs are `sources`, and its outputs `results`, in order.
  graph::Graph graph;
  /// Inputs of the whole graph, and the results of earlier pieces.
  std::vector<graph::Value> sources;

  struct Result {
    graph::Value value;
    /// Which of the whole graph's outputs it is; -1 for an intermediate.
    int output = -1;
  };
  std::vector<Result> results;
};

struct Segmentation {
  /// In the order that they run. Empty outputs are in none.
  std::vector<Piece> pieces;
  std::vector<Cut> cuts;
};

/// Cuts a specialised graph into as few kernels as it can: at boundaries, and where a tensor would
/// be computed at so many different indices that code and time would grow exponentially.
Segmentation cut_into_kernels(const graph::Graph& graph, const sym::Assumptions& assumptions);

std::string to_string(const Segmentation& segmentation);

}  // namespace frit::segment
