#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

// What the nodes of a specialised graph say about memory.

namespace frit::graph {

/// The tensor of which `value` is a changed copy: that of a scatter or an update-slice, or the
/// first value of a tensor that a loop updates in place.
std::optional<Value> base_of(const Graph& graph, Value value);

/// The positions of those of its operands that are such bases.
std::vector<int> written_operands(const Node& node);

/// The first of the bases behind `value`, or itself if it has none.
Value first_base(const Graph& graph, Value value);

/// Whether it is in memory of its own, whose layout no kernel chooses.
bool is_row_major(const Node& first_base);

/// The collective that `value` is, or is a reshape of.
std::optional<Value> collective_behind(const Graph& graph, Value value);

/// A slice's start, if the plan is specialised to it: a constant or a size.
std::optional<sym::Expr> fixed_start(const Node& start);

/// The start of a dynamic slice or an update-slice along one axis.
struct Start {
  Value value;
  /// The greatest at which the slice fits.
  sym::Expr last;
};

/// Those starts of `node` that are errors if they do not fit.
std::vector<Start> unclamped_starts(const Graph& graph, const Node& node);
/// Those among them that are not fixed, and so are checked at run time.
std::vector<Start> checked_starts(const Graph& graph, const Node& node);

}  // namespace frit::graph
