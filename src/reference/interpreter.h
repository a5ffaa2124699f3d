#pragma once

#include <functional>
#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::reference {

/// The other ranks, for a graph with collectives.
struct Peers {
  int rank = 0;
  /// Fills the array with the view of each rank in this one's group, in order. Both are row-major.
  std::function<void(const Groups&, const ArrayView&, const Array&)> gather;
};

/// What a graph means: each node that is needed, computed whole, one after another.
///
/// The results are row-major whatever the outputs' axis orders, and share memory with nothing.
/// Their bools are 0 or 1. An update is a result like any other: no input is written. Wrong
/// arguments, an index out of range and an integer division by zero raise an error.
std::vector<Array> interpret(const graph::Graph& graph, std::span<const Argument> arguments,
                             const Peers& peers = {});

/// The same, for a graph whose shapes are constant, and arguments that are known to fit it.
std::vector<Array> evaluate(const graph::Graph& sized, std::span<const Argument> arguments,
                            const Peers& peers = {});

}  // namespace frit::reference
