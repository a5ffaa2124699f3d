#pragma once

#include "kernel/lower/context.h"

namespace frit::kernel {

/// Writes out a schedule for a GPU. The iterations of a nest's threaded loops are numbered in one
/// run, and each goes to a team of threads. Nests whose blocks are of one size share a launch.
Lowered lower_for_gpu(const schedule::Schedule& schedule, const Target& target);

}  // namespace frit::kernel
