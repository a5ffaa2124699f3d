#pragma once

#include <vector>

#include "frit/report.h"
#include "kernel/ir.h"
#include "schedule/schedule.h"
#include "support/target.h"

namespace frit::kernel {

struct Lowered {
  Kernel kernel;
  std::vector<AccessReport> accesses;
};

inline std::string to_string(const Lowered& lowered) { return to_string(lowered.kernel); }

/// Writes out a schedule's loops, piece by piece, and the instructions in them.
Lowered lower(const schedule::Schedule& schedule, const Target& target);

}  // namespace frit::kernel
