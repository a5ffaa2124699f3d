#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Applies a scheduler's `Config` to a schedule whose loops have been arranged.
void schedule_for_cpu(Schedule& schedule, const Policy& policy);

}  // namespace frit::schedule
