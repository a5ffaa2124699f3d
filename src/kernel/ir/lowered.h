#pragma once

#include <string>
#include <vector>

#include "frit/report.h"
#include "kernel/ir/ir.h"

namespace frit::kernel {

struct Lowered {
  Kernel kernel;
  std::vector<AccessReport> accesses;
};

inline std::string to_string(const Lowered& lowered) { return to_string(lowered.kernel); }

}  // namespace frit::kernel
