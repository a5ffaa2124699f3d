#pragma once

#include "schedule/ir/schedule.h"

// Steps for tensors that do not fit in cache.

namespace frit::schedule {

/// Where an output is written in short runs that end inside cache lines, tiles the loop that
/// continues those runs and moves the tile inwards.
///
///   x[t, h, 80] to y[h, t, 80]       loops [t, h, 80] become [t / 4, h, 4, 80]
void tile_for_whole_lines(Schedule& schedule, int stage);

/// Lets the outputs that a stage writes in long runs bypass the cache.
void stream_long_runs(Schedule& schedule, int stage);

/// Fetches what the large loads of a stage will read a little later. Hardware does so only within
/// a page, and too late for a long loop body.
void prefetch_large_inputs(Schedule& schedule, int stage);

}  // namespace frit::schedule
