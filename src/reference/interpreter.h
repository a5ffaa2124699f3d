#pragma once

#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::reference {

/// What a graph means: each node that an output needs, computed whole, one after another.
///
/// The results are row-major whatever the outputs' axis orders, and share memory with nothing.
/// Their bools are 0 or 1. An update is a result like any other: no input is written. Wrong
/// arguments, an index out of range and an integer division by zero raise an error.
std::vector<Array> interpret(const graph::Graph& graph, std::span<const Argument> arguments);

/// The same, for a graph whose shapes are constant, and arguments that are known to fit it.
std::vector<Array> evaluate(const graph::Graph& sized, std::span<const Argument> arguments);

}  // namespace frit::reference
