#pragma once

#include "kernel/lower/context.h"

namespace frit::kernel {

/// Writes out a schedule's loops, piece by piece, and the instructions in them.
Lowered lower_for_cpu(const schedule::Schedule& schedule, const Target& target);

}  // namespace frit::kernel
