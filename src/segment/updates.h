#pragma once

#include "graph/rebuild.h"

namespace frit::segment {

/// Gives a boundary to each value that is written in place but needs memory of its own first: the
/// base of a scatter, and an update that might overwrite elements which are still to be read. An
/// update goes without only if every read of its target is of the element being written.
graph::Rewritten buffer_updates(const graph::Graph& graph, bool inputs_overlap);

}  // namespace frit::segment
