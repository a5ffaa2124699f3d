#pragma once

#include <vector>

#include "kernel/gpu/team.h"

namespace frit::kernel {

/// Emits the nest of `root` for one team of a GPU's threads, which is `context.team`. `trips` has
/// that team's trip of each threaded loop; for a vector loop, which vector.
void lower_team(GpuContext& context, int root, const std::vector<Id>& trips);

}  // namespace frit::kernel
