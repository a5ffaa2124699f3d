#pragma once

#include <set>

#include "schedule/ir/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// If two stages read the same input, and one walks it in tiles or blocks, tiles the other to
/// match.
void match_tiles(Schedule& schedule);

/// Runs stages that read one input inside the outer loops that they have in common. No loop is
/// shared from one of `inside_tiles` on, and none by the stages that are `kept_apart`.
void share_outer_loops(Schedule& schedule, const Target& target,
                       const std::set<sym::Symbol>& inside_tiles, const std::set<int>& kept_apart);

}  // namespace frit::schedule
