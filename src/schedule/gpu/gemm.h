#pragma once

#include <array>

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Gives each block of a GPU a tile of the products. It multiplies that into shared memory, on
/// tensor cores where the dtype has them, and then runs the epilogue over it like any other tile.
void schedule_gpu_gemm(Schedule& schedule, const Policy& policy);

/// Along M, and along N.
using Edges = std::array<int64_t, 2>;

/// What a block has for the tile of one product.
struct BlockTile {
  Edges edges{};
  int64_t threads = 0;
  /// Those of the circular buffer for its operands.
  int slots = 2;
  int64_t slot_bytes = 0;
};

void bind_block_gemm(Schedule& schedule, int stage, const Gpu& gpu, const BlockTile& tile);

/// How much shared memory the stage of a product takes. Its operands use the tile's own, before it
/// is filled.
int64_t staging_bytes(const Schedule& schedule, int stage);

}  // namespace frit::schedule
