#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// The part of a graph that one step computes.
struct Piece {
  struct Result {
    Value value;
    /// Which of the whole graph's outputs it is, if it is not an intermediate.
    std::optional<int> output;
  };

  std::vector<Result> results;
  /// Inputs of the whole graph, the results of earlier pieces, and dynamic slices of either.
  std::vector<Value> sources;
  /// Its inputs are `sources`, and its outputs `results`, in order.
  Graph graph;
  /// What each node of the whole graph that it has is in `graph`.
  std::map<Value, Value> images;
  /// The sort, collective or loop that it is, if it is not scheduled. It then has only results.
  std::optional<Value> node;
};

/// The piece of `graph` between `results` and the inputs, or the tensors that are `stored` by then.
Piece extract(const Graph& graph, std::vector<Piece::Result> results,
              const std::function<bool(Value)>& stored);

/// The results of `piece`, grouped into kernels: first those that need none of its matmuls, and
/// then a group for each matmul, or for several that share an epilogue. Reductions of windows are
/// kept apart from other reductions, since they have a scheduler of their own.
std::vector<std::vector<Piece::Result>> group_by_scheduler(const Piece& piece);

}  // namespace frit::segment
