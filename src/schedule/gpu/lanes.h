#pragma once

#include <vector>

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Merges the innermost loops of a stage while their rows are too odd a length for aligned stores.
/// The loads that do not walk the rows as one then go lane by lane.
///
///   x[n, 197] + bias[197]      loops [n, 197] become [197*n], and only bias has a mod
void flatten_odd_rows(Schedule& schedule, int stage, const Policy& policy);

/// Vectorises the last loop that is not unrolled in each of `stages`, which make one nest, as
/// widely as the alignment of its large tensors allows. A stage that touches none of those
/// follows the others, so that a thread meets the same elements in each.
void bind_lanes(Schedule& schedule, const std::vector<int>& stages, const Policy& policy);

}  // namespace frit::schedule
