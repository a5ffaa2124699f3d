#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "symbolic/assumptions.h"
#include "target/target.h"

namespace frit::segment {

using graph::Graph;
using graph::Node;
using graph::Op;
using graph::Reduce;
using graph::Shape;
using graph::Value;
using sym::Expr;

/// The reason for a cut between the two stages of a reduction.
inline constexpr std::string_view kPartialResults =
    "it holds partial results, which a second stage reduces";

using Sizes = std::vector<int64_t>;

/// A specialised graph, with the sizes of the example call. They decide only how fast a plan is:
/// the schedulers are right for any segment.
struct Example {
  const Graph& graph;
  sym::Assumptions& assumptions;
  const Target& target;

  Sizes sizes(Value value) const {
    Sizes result;
    for (const Expr& extent : graph[value].shape) result.push_back(assumptions.example(extent));
    return result;
  }

  int64_t elements(Value value) const {
    int64_t count = 1;
    for (const Expr& extent : graph[value].shape) count *= assumptions.example(extent);
    return count;
  }

  int64_t bytes(Value value) const { return elements(value) * size_of(graph[value].dtype); }
};

}  // namespace frit::segment
