#pragma once

#include "graph/graph.h"
#include "symbolic/assumptions.h"

namespace frit::graph {

/// Records all that `graph` requires of its symbols, so that any call which the guards admit is
/// valid, and has the example's empty and stretched axes. The example must be valid itself.
void unify_extents(const Graph& graph, sym::Assumptions& assumptions);

}  // namespace frit::graph
