#pragma once

#include "schedule/ir/schedule.h"
#include "target/target.h"

// Steps that keep reused values in the core's cache.

namespace frit::schedule {

/// Where an outer loop reads the same table in every iteration, and the table outgrows the cache,
/// moves a loop over tiles of the table outside it.
///
///   x[h, t, d] * cos[t, d]       loops [h, t, d] become [t / 64, h, 64, d]
///
/// It changes only the first `loops` loops.
void tile_for_reuse(Schedule& schedule, int stage, int loops, const Target& target);

/// Where an outer loop would compute the same costly values in every iteration, or pick the same
/// elements out of a table, does so once into scratch memory, in a new stage.
void hold_repeated_work(Schedule& schedule, int stage, const Target& target);

/// Where to hold a value for the loops of `stage` from `depth` inwards. At depth 0 that is just
/// outside the stage, where its siblings can read the value too.
inline Anchor place_to_hold(const Schedule& schedule, int stage, int depth) {
  const Anchor here{stage, depth};
  return depth == 0 ? schedule[stage].anchor.value_or(here) : here;
}

/// The cost of the arithmetic in `trace` that the loop at `axis` repeats, and that hoisting cannot
/// save because a loop inside it changes the values.
int repeated_work(const Schedule& schedule, int stage, const Trace& trace, int axis);

/// From this cost on, repeated work is worth avoiding.
inline constexpr int kCostlyWork = 8;
/// A loop of up to this many iterations avoids it by being unrolled, which needs no memory.
inline constexpr int kMostUnrolledRepeats = 4;

}  // namespace frit::schedule
