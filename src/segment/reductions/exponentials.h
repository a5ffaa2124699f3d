#pragma once

#include <optional>

#include "graph/graph.h"

// A sum of `exp(x - c)` must wait for `c`, which makes two passes over a row if `c` comes from the
// row's maximum `m`. But the terms factor, as `exp(x - m) * exp(m - c)`, and a sum of the first
// factor can keep up with a running maximum: when that rises, the sum is scaled down.
//
//   m = max(x)                       m = max(x)                    one pass
//   s = sum(exp(x - c))      ->      e = sum_exponentials(x)       the same pass
//                                    s = e * exp(m - c)
//
// In blocks, each has its own `m` and `e`, and `s` is the sum of their `e * exp(m - c)`.

namespace frit::segment {

/// Adds that form of `sum` over `terms` to `graph`, if they are such exponentials. It is split into
/// blocks as the maximum was.
std::optional<graph::Value> add_sum_of_exponentials(graph::Graph& graph, const graph::Reduce& sum,
                                                    graph::Value terms);

}  // namespace frit::segment
