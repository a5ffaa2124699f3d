#pragma once

#include "graph/passes/rebuild.h"
#include "segment/example.h"

namespace frit::segment {

/// Makes a dynamic slice of each slice by which an unrolled loop walks a tensor: one of many along
/// an axis that do not overlap, as `x[t]` is in a recurrence. A kernel is given such a slice's
/// address, and so serves every step. With the start as a constant it would serve only one.
graph::Rewritten address_steps_of_loops(const Example& example);

}  // namespace frit::segment
