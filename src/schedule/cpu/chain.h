#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Binds the loops of the stages that a chain starts with. Threads divide its tiles.
void schedule_cpu_chain(Schedule& schedule, const Policy& policy);

}  // namespace frit::schedule
