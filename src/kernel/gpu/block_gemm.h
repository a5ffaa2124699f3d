#pragma once

#include <memory>

#include "kernel/gpu/team.h"
#include "kernel/gpu/tile_parts.h"

namespace frit::kernel {

/// Emits the stage of a GEMM on a GPU, for the block that is `context.team`. Each thread keeps
/// its part of the tile in registers while the operands stream past, and then stores it.
class BlockGemm {
 public:
  /// Starts with sums of zero.
  BlockGemm(GpuContext& context, int stage);

  /// Adds the products along the stage's K. A stage that spans its host does so in each iteration.
  void multiply(const sym::Scope& scope);
  void store(const sym::Scope& scope);

 private:
  GpuContext& context_;
  int stage_;
  Id tile_;
  std::unique_ptr<TilePart> part_;
};

}  // namespace frit::kernel
