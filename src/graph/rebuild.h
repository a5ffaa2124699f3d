#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "graph/graph.h"

namespace frit::graph {

/// `operation` with each of its symbolic integers replaced.
Operation map_sizes(Operation operation, const std::function<sym::Expr(const sym::Expr&)>& replace);

/// A copy of `graph` in which `si` is `parameters[i]`, node for node. Making it checks every shape,
/// so a mistake at run time gets the message that it would have got in the definition.
Graph with_constant_shapes(const Graph& graph, std::span<const int64_t> parameters);

}  // namespace frit::graph
