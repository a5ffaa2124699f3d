#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"

// What a node does beside giving its value. Other ranks wait for a collective, so it runs once, in
// program order. An error is raised whether or not the element that meets it is used.

namespace frit::graph {

/// Whether it is needed even if no output is computed from it.
bool has_effect(const Graph& graph, const Node& node);

/// Whether some values of its operands are an error: it is a check, a gather, a scatter, an integer
/// division by anything but a constant that is not zero, a slice with `checked_starts`, or a loop
/// with one of those.
bool can_fail(const Graph& graph, const Node& node);
bool can_fail(const Graph& graph);

/// Whether it takes a tensor's elements in the order of a `Sort` of that tensor, and so cannot
/// fail.
bool gathers_sorted(const Graph& graph, const Node& node);

/// Whether it is neither in memory anyway, nor a view of what is.
bool is_computed(const Graph& graph, Value value);

/// Whether it is a collective, or a loop with one.
bool communicates(const Node& node);
bool communicates(const Graph& graph);

/// The distinct ways in which its collectives group the ranks, leaving out the foreign ones. The
/// ranks meet before each call unless there are none.
std::vector<Groups> partitions_in(const Graph& graph);

/// All that the ranks must agree on, where `si` is `parameters[i]`. Raises an error if they do not
/// divide an extent that is to be split among them.
///
///   all_gather of float32[4]; 16 iterations of {reduce_scatter (add) of int32[32, 32]}
std::string describe_collectives(const Graph& graph, std::span<const int64_t> parameters);

/// One of those.
std::string describe_collective(const Collective& collective, DType dtype,
                                std::span<const int64_t> extents);

}  // namespace frit::graph
