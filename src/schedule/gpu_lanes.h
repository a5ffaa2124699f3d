#pragma once

#include "schedule/scheduler.h"

namespace frit::schedule {

/// Merges the innermost loops of a stage while their rows are too odd a length for aligned stores.
/// The loads that do not walk the rows as one then go lane by lane.
///
///   x[n, 197] + bias[197]      loops [n, 197] become [197*n], and only bias has a mod
void flatten_odd_rows(Schedule& schedule, int stage, const Policy& policy);

/// Vectorises the last loop of a stage that is not unrolled, as widely as the best aligned of its
/// large tensors allows, up to `most` lanes.
void bind_lanes(Schedule& schedule, int stage, int most, const Policy& policy);

}  // namespace frit::schedule
