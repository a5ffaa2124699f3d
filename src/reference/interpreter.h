#pragma once

#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::reference {

/// What a graph means: each node that an output needs, computed whole, one after another.
///
/// The results are row-major whatever the outputs' axis orders, and share memory with nothing.
/// Their bools are 0 or 1. Wrong arguments and an integer division by zero raise an error.
std::vector<Array> interpret(const graph::Graph& graph, std::span<const Argument> arguments);

}  // namespace frit::reference
