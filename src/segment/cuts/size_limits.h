#pragma once

#include <map>
#include <string>
#include <vector>

#include "segment/example.h"

// What keeps each kernel's code, and so compile time, in proportion to the graph.

namespace frit::segment {

/// The tensors that must be in memory before anything reads them, each with the reason: boundaries,
/// scatters, the operands of matmuls, and those whose code would otherwise be copied too many
/// times.
std::map<Value, std::string> forced_cuts(const Example& example);

/// Numbers runs of consecutive nodes, each short enough for one kernel. A run ends where the fewest
/// bytes are live, so that the runs through a stack of identical layers are identical.
std::vector<int> runs_of_nodes(const Example& example);

}  // namespace frit::segment
