#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Tiles the products, computes each tile into scratch memory, and applies the epilogue to it while
/// it is in cache.
void schedule_cpu_gemm(Schedule& schedule, const Policy& policy);

}  // namespace frit::schedule
