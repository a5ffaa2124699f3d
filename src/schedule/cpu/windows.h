#pragma once

#include <set>

#include "schedule/steps/steps.h"

// Reductions over sliding windows: pooling, and depthwise convolution. With channels last:
//
//   for each row, and each tile of a few columns:
//     for each row of the window:                   in one piece for each part of the padding
//       for each vector of channels:
//         unrolled, for each column of the tile and of the window:  tile[column] += x * w
//     epilogue
//
// Neighbouring windows then share their loads, and no load needs a mask.

namespace frit::schedule {

/// Tiles a stage that reads reductions of windows, and adds the loops inside a tile to
/// `inside_tiles`. It may cut the last columns off, as a new stage.
void tile_for_windows(Schedule& schedule, int stage, std::set<sym::Symbol>& inside_tiles);

/// Binds the loops of a stage that reduces windows, once they are in the order of memory.
void bind_window_loops(Schedule& schedule, int stage, const Policy& policy);

}  // namespace frit::schedule
