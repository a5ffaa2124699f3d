#pragma once

#include <optional>
#include <set>
#include <vector>

#include "schedule/ir/schedule.h"
#include "target/target.h"

// A row is the elements that one element of a reduction combines, or that one scan runs along,
// whichever way they lie in memory. These steps give each reduction a stage inside the loops that
// pick its rows. Take a softmax along t of x[512, 1024], whose rows are the 1024 columns. One
// stage stores y, and reads two reductions that nothing computes yet:
//
//   for t < 512: for d < 1024:  y[t, d] = exp(x[t, d] - max[d]) / sum[d]
//
// `find_row_loops` finds that d picks the rows. With tiles of 64 rows, `put_rows_outermost` splits
// it, as d = 64*d0 + d1, and moves d0 outwards. `add_next_pass` then adds the sum and, called
// again, the maximum, which runs first. Both go just inside d0, in scratch buffers of 64 elements.
// Once their own loops are sorted by stride:
//
//   for d0 < 16:
//     for t < 512: for d1 < 64:  max[d1] = max(max[d1], x[t, d])
//     for t < 512: for d1 < 64:  sum[d1] += exp(x[t, d] - max[d1])
//     for t < 512: for d1 < 64:  y[t, d] = exp(x[t, d] - max[d1]) / sum[d1]
//
// On a CPU, if 512 * 64 values fit its cache, `keep_for_later_passes` has the second pass store the
// exponentials for the third.

namespace frit::schedule {

/// The elements of a tile of consecutive rows, which should stay in the first-level cache.
inline constexpr int64_t kRowTileElements = 2048;

/// The rows of the reductions that a stage reads.
struct RowLoops {
  /// The stage's loops that pick a row of each.
  std::vector<int> loops;
  /// These describe the first reduction, if there is such a loop.
  graph::Value reduction;
  int64_t example_length = 1;
  /// Where neighbouring rows interleave in memory, the size of their elements.
  std::optional<int> interleaved_bytes;
};

/// Nothing if the stage reads no reduction.
std::optional<RowLoops> find_row_loops(const Schedule& schedule, int stage);

/// How many rows to take at a time.
struct RowTile {
  int64_t rows = 1;
  /// Whether only rows that interleave in memory may share a tile.
  bool must_interleave = false;
};

/// Moves those loops outwards, so that all the passes over a row can run while it is in cache. The
/// loops inside a tile are added to `inside_tiles`. Gives the number of loops outside the rows.
int put_rows_outermost(Schedule& schedule, int stage, std::vector<int> rows, RowTile tile,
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
