#pragma once

#include "graph/graph.h"
#include "schedule/ir/buffer.h"
#include "symbolic/scope.h"

namespace frit::schedule {

/// Where the element at `index` of a view is in the view's operand.
///
///   t1 = reshape(t0[4, 6], {2, 12})      t1[i, j] is t0[2*i + j / 6, j % 6]
Index index_in_operand(const graph::Graph& graph, const graph::Node& view, Index index,
                       const sym::Scope& scope);

}  // namespace frit::schedule
