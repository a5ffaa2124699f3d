#pragma once

#include <vector>

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Unrolls the loops of a stage that each of a GPU's threads takes whole:
///   - tiny inner loops, which could not fill a vector, such as the pairs of an interleaving;
///   - equal pieces of a cat, where they are made from the same elements;
///   - in a stage by itself, a few iterations of the loop that would load or compute most again.
void unroll_in_thread(Schedule& schedule, int stage, const Target& target);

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
