#pragma once

#include <optional>
#include <set>

#include "schedule/ir/schedule.h"
#include "support/target.h"

// A row is the elements that one element of a reduction combines, or that one scan runs along,
// whichever way they lie in memory.

namespace frit::schedule {

/// Moves outwards the loops that pick the rows of the reductions which a stage reads, so that all
/// the passes over a row can run while it is in cache. Short rows, and rows that interleave in
/// memory, are taken a tile at a time, whose loops are added to `inside_tiles`.
///
///   softmax along d of x[t, d]      loops [t, d] stay
///   softmax along t of x[t, d]      loops [t, d] become [d / 64, t, 64]
///
/// Gives the number of loops now outside the rows; nothing if the stage reads no reduction.
std::optional<int> put_rows_outermost(Schedule& schedule, int stage, const Target& target,
                                      std::set<sym::Symbol>& inside_tiles);

/// In a tile of rows, computes what a stage needs once for each row, such as an inverse square
/// root, for all of them at a time, in a new stage.
void compute_rows_together(Schedule& schedule, int stage,
                           const std::set<sym::Symbol>& inside_tiles);

/// Adds the stage for the last reduction or scan that has none, just inside the loops that pick its
/// rows, and gives that stage every other reduction that can be done in the same pass. Returns the
/// stage; nothing if all have one.
std::optional<int> add_next_pass(Schedule& schedule, const std::set<sym::Symbol>& inside_tiles);

/// Has a pass keep in scratch memory the costly values that later passes would compute again.
void keep_for_later_passes(Schedule& schedule, int stage, const Target& target);

}  // namespace frit::schedule
