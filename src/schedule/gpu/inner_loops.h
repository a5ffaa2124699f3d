#pragma once

#include "schedule/ir/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// Unrolls the loops of a stage that each of a GPU's threads takes whole:
///   - tiny inner loops, which could not fill a vector, such as the pairs of an interleaving;
///   - equal pieces of a cat, where they are made from the same elements;
///   - in a stage by itself, a few trips of the loop that would load or compute most again.
void unroll_in_thread(Schedule& schedule, int stage, const Target& target);

}  // namespace frit::schedule
