#pragma once

#include <vector>

#include "segment/reductions/planner.h"

namespace frit::segment {

/// `plan_reductions`, for a GPU. With `may_split`, a sum of exponentials keeps up with a running
/// maximum, and a scatter becomes free of order.
graph::Rewritten plan_gpu_reductions(const Example& example,
                                     const std::vector<Shape>& input_strides, bool may_split);

}  // namespace frit::segment
