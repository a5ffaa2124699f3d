#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

// What the nodes of a specialised graph say about sliding windows.

namespace frit::graph {

/// Schedulers unroll up to this many taps along an axis, and so see which of them are padding.
inline constexpr int64_t kLongestShortWindow = 14;

/// If `node` is a cat of one tensor and some scalars, as a pad becomes: that tensor.
std::optional<Value> padded_tensor(const Graph& graph, const Node& node);

/// The tensor behind all the views, casts and pads that lead to `value`.
Value behind_padding(const Graph& graph, Value value);

/// The tensor over which the windows slide, if `value` is views and casts of windows.
std::optional<Value> unfolded_tensor(const Graph& graph, Value value);

/// For each node, whether it is a reduction of windows, or of what is pointwise over them.
std::vector<bool> find_window_reductions(const Graph& graph);

/// For each node, whether it is a GEMM that reads windows, or whose result they slide over after
/// no more than pointwise operators.
std::vector<bool> find_products_among_windows(const Graph& graph);

}  // namespace frit::graph
