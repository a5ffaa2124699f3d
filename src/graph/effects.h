#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "graph/graph.h"

// Other ranks wait for a collective, so it runs once, in its turn, even if no output needs it.

namespace frit::graph {

/// Whether it is a collective, or a loop with one.
bool communicates(const Node& node);
bool communicates(const Graph& graph);

/// All that the ranks must agree on, where `si` is `parameters[i]`. Raises an error if they do not
/// divide an extent that is to be split among them.
///
///   all_gather of float32[4]; 16 trips of {reduce_scatter (add) of int32[32, 32]}
std::string describe_collectives(const Graph& graph, std::span<const int64_t> parameters);

/// One of those.
std::string describe_collective(const Collective& collective, DType dtype,
                                std::span<const int64_t> extents);

}  // namespace frit::graph
