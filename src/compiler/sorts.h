#pragma once

#include "compiler/plan_cache.h"
#include "graph/graph.h"

namespace frit::compiler {

/// The kernel for the `graph::Sort` at `value`, which no scheduler sees. `origin` is the node of
/// `definition` that it was added for.
PlannedKernel plan_sort_kernel(const graph::Graph& graph, graph::Value value,
                               const graph::Graph& definition, graph::Value origin,
                               const backend::Backend& backend);

}  // namespace frit::compiler
