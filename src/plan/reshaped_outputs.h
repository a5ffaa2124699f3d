#pragma once

#include <map>

#include "graph/passes/rebuild.h"
#include "symbolic/assumptions.h"

namespace frit::plan {

/// A graph in which some outputs are row-major in the shapes before their reshapes.
struct ReshapedOutputs : graph::Rewritten {
  /// By output, the shape in which to return that memory.
  std::map<int, graph::Shape> shapes;
};

/// Leaves to the caller each last reshape that no factoring of loops could cancel, such as that of
/// [6, 4] to [4, 6], or that follows a collective: the same memory serves for both shapes.
/// An output that is only a copy of a tensor becomes that tensor.
ReshapedOutputs defer_last_reshapes(const graph::Graph& graph, const sym::Assumptions& assumptions);

}  // namespace frit::plan
