#pragma once

#include <vector>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Vectorises the passes of a team over rows that start at misaligned addresses, as those of 50,257
/// elements do, by peeling each row's head and tail. Gives the stages that it vectorised.
std::vector<int> peel_misaligned_rows(Schedule& schedule, const std::vector<int>& stages,
                                      const Policy& policy);

}  // namespace frit::schedule
