#pragma once

#include "kernel/gpu/team.h"

namespace frit::kernel {

/// Emits the stage of a GEMM on a GPU, for the block that is `context.team`. Each thread keeps
/// its part of the tile in registers while the operands stream past, and then stores it.
void lower_block_gemm(GpuContext& context, int stage, const sym::Scope& scope);

}  // namespace frit::kernel
