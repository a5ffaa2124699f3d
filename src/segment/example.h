#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "graph/graph.h"
#include "support/target.h"
#include "symbolic/assumptions.h"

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

  /// With fewer rows than this, threads cannot divide a reduction by rows.
  int64_t fewest_rows() const { return target.gpu ? target.gpu->processors : 16; }
  /// How many products may share an epilogue. On a GPU each has a tile in shared memory.
  int64_t most_products() const {
    constexpr int64_t kBytesForProduct = 8 << 10;
    return target.gpu ? std::max<int64_t>(target.gpu->shared_bytes / kBytesForProduct, 1)
                      : std::numeric_limits<int64_t>::max();
  }
  /// One thread, or one block, reduces this many elements about as soon as several could.
  int64_t most_serial_elements() const {
    return target.gpu ? 64 * target.gpu->block_threads : 64 << 10;
  }
};

}  // namespace frit::segment
