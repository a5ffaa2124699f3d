#pragma once

#include "kernel/ir/lowered.h"
#include "schedule/ir/schedule.h"
#include "support/target.h"

namespace frit::kernel {

/// Writes out a schedule's loops, piece by piece, and the instructions in them.
Lowered lower(const schedule::Schedule& schedule, const Target& target);

}  // namespace frit::kernel
