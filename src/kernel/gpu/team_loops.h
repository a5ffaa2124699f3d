#pragma once

#include <vector>

#include "kernel/gpu/team.h"

namespace frit::kernel {

/// Emits the nest of `root` for one team of a GPU's threads, which is `context.team`. `iterations`
/// has that team's iteration of each threaded loop; for a vector loop, which vector.
///
/// The result is the program of one thread. For a team of 32 that sums each row of x[n, 250], in
/// vectors of 2, the schedule
///
///   for r < n:  threads
///     for j < 250:  reduced, vector of 2, 32 threads, 4 rounds
///       sum[0] += x[r, j]
///     y[r] = sum[0]
///
/// becomes, for thread number `t` of the team:
///
///   r = iterations[0];  acc = 0
///   acc += lanes_sum(x[r, 2*t : +2])                         rounds are written out, with no
///   acc += lanes_sum(x[r, 2*(t + 32) : +2])                  branch between their loads
///   acc += lanes_sum(x[r, 2*(t + 64) : +2])
///   acc += lanes_sum(x[r, 2*(t + 96) : +2]) if t + 96 < 125  only the last needs a mask
///   for d in 16, 8, 4, 2, 1:  acc += exchange(acc, t ^ d)    written out too
///   y[r] = acc if t == 0                                     `sum` never leaves its register
///
/// A loop with no `rounds` stays a loop, whose step is the number of its threads.
void lower_team(GpuContext& context, int root, const std::vector<Id>& iterations);

}  // namespace frit::kernel
