#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::graph {

/// The values that `arguments` give to the graph's symbols. Raises an error if the graph has no
/// output, or if their number, kinds, ranks, dtypes or fixed extents are not those declared.
std::vector<int64_t> bind_symbols(const Graph& graph, std::span<const Argument> arguments);

}  // namespace frit::graph
