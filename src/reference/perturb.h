#pragma once

#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"
#include "reference/interpreter.h"

namespace frit::reference {

/// What `interpret` gives when each float sum, product and matmul is off by as much as another
/// order of accumulation may make it. How far that moves a result is how far a right kernel may be
/// from it.
///
/// Errors can cancel, so there are several lists of results, for errors of different signs. There
/// are none if the graph has no such reduction.
std::vector<std::vector<Array>> interpret_perturbed(const graph::Graph& graph,
                                                    std::span<const Argument> arguments,
                                                    const Peers& peers = {});

}  // namespace frit::reference
