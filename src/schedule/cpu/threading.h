#pragma once

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Gives threads enough of the outer loops of a stage to divide evenly, whatever the extents.
void bind_threads(Schedule& schedule, int stage);

}  // namespace frit::schedule
