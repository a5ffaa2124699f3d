#pragma once

#include <functional>

#include "schedule/ir/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// Whether a stage, its loops in order, would gather or scatter a large tensor that is dense along
/// another of its loops.
bool has_transpose(const Schedule& schedule, int stage);

/// Tiles those two loops, with the one that the stores walk innermost, and gives the first loop
/// inside a tile.
///
///   x[i, j] + y[j, i]       loops [i, j] become [i / 512, j / 64, 512, 64]
sym::Symbol tile_transpose(Schedule& schedule, int stage, const Target& target);

/// A stage that copies a tile into scratch memory, and the loops along which its load and its store
/// are contiguous.
struct TileCopy {
  int stage = 0;
  int read = 0;
  int written = 0;
};

/// Orders and binds the loops of such a copy, as suits a target.
using BindCopy = std::function<void(Schedule& schedule, TileCopy copy)>;

/// Copies into scratch memory, transposed, each tile that the loops inside a place would gather.
void transpose_in_scratch(Schedule& schedule, Anchor tile, const Target& target,
                          const BindCopy& bind);

}  // namespace frit::schedule
