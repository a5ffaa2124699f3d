#pragma once

#include "schedule/schedule.h"

// Steps that only a large call gains from.

namespace frit::schedule {

/// Gives threads enough of the outer loops of a stage to divide evenly, whatever the extents.
void bind_threads(Schedule& schedule, int stage);

/// Lets the outputs that a stage writes in long runs bypass the cache.
void stream_long_runs(Schedule& schedule, int stage);

}  // namespace frit::schedule
