#pragma once

#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

// As in PyTorch, a call on a GPU may be given a CPU tensor of rank 0. Its value is then a kernel's
// argument, so the call is that of another graph, in which the input is a scalar.

namespace frit::compiler {

/// The positions of such inputs, leaving out any that the graph does not declare so. Raises an
/// error if it updates one.
std::vector<int> find_host_scalars(const graph::Graph& graph, std::span<const Argument> arguments,
                                   Device device);

/// A copy of `graph`, node for node, in which those inputs are scalars. It also does the opposite:
/// a scalar among them, which no size may depend on, becomes a tensor of rank 0.
graph::Graph with_kinds_swapped(const graph::Graph& graph, const std::vector<int>& positions);

/// The arguments of that graph.
std::vector<Argument> with_numbers(std::span<const Argument> arguments,
                                   const std::vector<int>& positions);

}  // namespace frit::compiler
