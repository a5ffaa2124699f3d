#pragma once

#include <set>

#include "schedule/ir/schedule.h"
#include "support/target.h"

namespace frit::schedule {

/// Whether a stage, its loops in order, would gather or scatter a large tensor that is dense along
/// another of its loops.
bool has_transpose(const Schedule& schedule, int stage);

/// Tiles those two loops, with the one that the stores walk innermost, and adds the loops inside a
/// tile to `inside_tiles`.
///
///   x[i, j] + y[j, i]       loops [i, j] become [i / 512, j / 64, 512, 64]
void tile_transpose(Schedule& schedule, int stage, const Target& target,
                    std::set<sym::Symbol>& inside_tiles);

/// Copies each tile that a stage would gather into scratch memory, the right way round. The copy
/// turns square blocks in registers, so that both its loads and its stores are whole vectors. On a
/// GPU it loads vectors, and scatters their lanes into shared memory.
void turn_tiles_in_scratch(Schedule& schedule, int stage, const Target& target,
                           const std::set<sym::Symbol>& inside_tiles, bool vectorize);
/// The same, for the tile that the loops inside a place walk.
void turn_tiles_at(Schedule& schedule, Anchor tile, const Target& target, bool vectorize);

}  // namespace frit::schedule
