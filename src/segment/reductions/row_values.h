#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

// Finding where a value for each row is applied to the row's elements.

namespace frit::segment {

/// `x - broadcast(by)`, where `by` has the shape of `x`, but extent 1 along the rows.
struct RowShift {
  graph::Value x;
  graph::Value by;
};

/// What `difference` subtracts from the rows along `axes`, if it is of that form.
std::optional<RowShift> find_row_shift(const graph::Graph& graph, graph::Value difference,
                                       const std::vector<int>& axes);

/// What `value` was before any axes of extent 1 came or went, and any casts among floats.
graph::Value before_renaming(const graph::Graph& graph, graph::Value value);

}  // namespace frit::segment
