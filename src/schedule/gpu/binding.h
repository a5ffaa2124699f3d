#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Binds the loops of all the stages in the nest of `root` to a GPU.
///
/// A stage by itself gives each thread one vector. Otherwise the loops outside the stages go to the
/// grid, and a team divides those inside: a few threads for a short row, and a block for a long
/// one.
void bind_to_gpu(Schedule& schedule, int root, const Policy& policy);

/// Has a copy load vectors and scatter their lanes, which costs shared memory nothing more.
void bind_copy_to_shared(Schedule& schedule, TileCopy copy);

}  // namespace frit::schedule
