#pragma once

#include "graph/passes/rebuild.h"
#include "symbolic/assumptions.h"

namespace frit::graph {

/// The graph that the compiler works on, valid under the guards that this leaves in `assumptions`.
/// It has the same inputs and outputs, and:
///   - extents that are plain polynomials, equal in form wherever they could be unified;
///   - no pad, since that is a slice and a cat; no empty tensor on the way to a full one;
///   - matmuls of matrices only, with equal batch shapes; rows that share a weight are one matrix;
///   - no dynamic slice whose start is fixed, since that is a slice; and no such update-slice,
///     which is a cat, unless it may work in an input's memory or take a collective's result;
///   - no loop with no iteration; a body updates the carried tensors that it only writes into;
///   - no repeated node, and no view that changes nothing;
///   - broadcasts after the arithmetic that does not need them.
Rewritten specialize(const Graph& graph, sym::Assumptions& assumptions);

}  // namespace frit::graph
