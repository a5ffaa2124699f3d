#pragma once

#include <vector>

#include "graph/graph.h"

namespace frit::segment {

/// For each of `outputs`, which `graph` is yet to be given: whether it updates an input, and needs
/// memory of its own first, since it might overwrite elements that are still to be read. A value
/// that is not stored goes without only if every read of its target is of the element being
/// written.
std::vector<bool> updates_to_buffer(const graph::Graph& graph,
                                    const std::vector<graph::Output>& outputs, bool inputs_overlap);

}  // namespace frit::segment
