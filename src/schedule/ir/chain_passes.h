#pragma once

#include <optional>
#include <set>
#include <vector>

#include "graph/graph.h"

// A chain (see segment/chains/chains.h) makes several passes over the columns of a tile, since a
// consumer may need the result of an earlier one. For attention:
//
//   pass 0    s = q @ k^T,  x = mask(s),  m = max(x)        keeps x
//   pass 1    e = exp(x - m),  l = sum(e),  o = e @ v

namespace frit::schedule {

struct ChainPass {
  /// What it reads once for each row, other than the result of a reduction.
  std::set<graph::Value> row_values;
  /// What it reads from memory along both the rows and the columns.
  std::set<graph::Value> inputs;
  std::set<graph::Value> first_products;
  std::vector<graph::Value> reductions;
  std::vector<graph::Value> second_products;
  /// What it stores for later passes, for all the columns.
  std::set<graph::Value> kept;
  /// What it stores only for its second products, a block at a time.
  std::set<graph::Value> operands;
};

/// A product that sums over the rows rounds a block's columns up to a multiple of this, which its
/// micro-kernel's height divides.
inline constexpr int64_t kColumnMultiple = 24;

/// One of the first products, if the graph is a chain.
std::optional<graph::Value> start_of_chain(const graph::Graph& graph);
graph::Matmul::Tile tile_of_chain(const graph::Graph& graph);

std::vector<ChainPass> passes_of_chain(const graph::Graph& graph);

}  // namespace frit::schedule
