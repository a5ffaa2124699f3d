#pragma once

#include <optional>
#include <vector>

#include "segment/storage/coverage.h"

namespace frit::segment {

/// Where a check can join work that is done anyway: on a node's result, or on one of its operands.
struct Host {
  graph::Value node;
  std::optional<graph::Value> operand;
};

/// Finds, for a condition, a tensor of its shape that it is computed from, and that some kernel
/// reads or computes in full.
class CheckHosts {
 public:
  CheckHosts(const graph::Graph& graph, const std::vector<Coverage>& coverage);

  /// The condition needs nothing after the host but pointwise operators, views and constants.
  std::optional<Host> find(graph::Value condition) const;

 private:
  const graph::Graph& graph_;
  const std::vector<Coverage>& coverage_;
  /// For each node, the last operator that computes from all of it; an id of -1 for none.
  std::vector<graph::Value> readers_;
};

}  // namespace frit::segment
