#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Gives each block of a GPU a tile of the products. It multiplies that into shared memory, on
/// tensor cores where the dtype has them, and then runs the epilogue over it like any other tile.
void schedule_gpu_gemm(Schedule& schedule, const Policy& policy);

/// How much shared memory the stage of a product takes. Its operands use the tile's own, before it
/// is filled.
int64_t staging_bytes(const Schedule& schedule, int stage);

}  // namespace frit::schedule
