#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"
#include "symbolic/assumptions.h"
#include "target/target.h"

namespace frit::segment {

using Sizes = std::vector<int64_t>;

/// A specialised graph, with the sizes of the example call. They decide only how fast a plan is:
/// the schedulers are right for any segment.
struct Example {
  const graph::Graph& graph;
  sym::Assumptions& assumptions;
  const Target& target;

  Sizes sizes(graph::Value value) const {
    Sizes result;
    for (const sym::Expr& extent : graph[value].shape)
      result.push_back(assumptions.example(extent));
    return result;
  }

  int64_t elements(graph::Value value) const {
    int64_t count = 1;
    for (const sym::Expr& extent : graph[value].shape) count *= assumptions.example(extent);
    return count;
  }

  int64_t bytes(graph::Value value) const { return elements(value) * size_of(graph[value].dtype); }
};

}  // namespace frit::segment
