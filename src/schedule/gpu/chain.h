#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Gives each block of a GPU one tile of a chain. Its products pass through shared memory as any
/// GEMM's do, on tensor cores where the dtype has them. A second product keeps its sums in
/// registers across all the blocks of columns.
void schedule_gpu_chain(Schedule& schedule, const Policy& policy);

}  // namespace frit::schedule
