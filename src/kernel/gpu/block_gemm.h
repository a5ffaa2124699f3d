#pragma once

#include "kernel/gpu/team.h"

namespace frit::kernel {

/// Emits the stage of a product on a GPU, for the block that is `context.team`. Each thread keeps
/// its part of the tile in registers while the operands stream past, and then stores it.
void lower_block_product(GpuContext& context, int stage, const sym::Scope& scope);

}  // namespace frit::kernel
