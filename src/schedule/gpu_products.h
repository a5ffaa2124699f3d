#pragma once

#include "schedule/scheduler.h"

namespace frit::schedule {

/// Gives each block of a GPU a tile of the products. It multiplies that into shared memory, on
/// tensor cores where the dtype has them, and then runs the epilogue over it like any other tile.
void multiply_on_gpu(Schedule& schedule, const Policy& policy);

/// The dtype in which an operand of the product in `stage` passes through shared memory.
DType staged_dtype(const Schedule& schedule, int stage);

/// How much shared memory that stage takes. Its operands use the tile's own, before it is filled.
int64_t staging_bytes(const Schedule& schedule, int stage);

}  // namespace frit::schedule
