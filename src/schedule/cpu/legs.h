#pragma once

#include <cstdint>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Lowering carries a sum in registers across the innermost reduced loops until they make this many
/// trips, and adds it to the sum in memory after each such leg.
inline constexpr int64_t kLegTrips = 4096;

/// Splits a long innermost loop of a float32 sum into legs, so that rounding errors stay small.
void sum_in_legs(Schedule& schedule, int stage);

}  // namespace frit::schedule
