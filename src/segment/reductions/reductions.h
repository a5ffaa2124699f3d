#pragma once

#include <vector>

#include "graph/passes/rebuild.h"
#include "segment/example.h"

namespace frit::segment {

/// Decides how each reduction is carried out, and writes that into the graph:
///   - A float32 sum or product that one accumulator would take many elements of is done in
///   float64.
///   - With `may_split`, one that threads could not divide by rows, or that would read memory in
///     short runs, is done in blocks whose results are reduced again. The blocks depend on the
///     shape alone, so the result is the same for any number of threads. They grow with the
///     reduced extent, so that their results never number more than `most_partial_results`.
///   - With `may_split`, a GPU's sum over long rows joins the pass that finds their maximum or
///     their mean: see `exponentials.h` and `centred_sums.h`.
///   - With `may_split`, a GPU's scatter becomes free of order: see `add_settled_scatter`.
graph::Rewritten plan_reductions(const Example& example,
                                 const std::vector<graph::Shape>& input_strides, bool may_split);

}  // namespace frit::segment
