#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace frit::cpu {

/// Calls `run` on each box of one thread's share of a grid, as a begin and an end for each loop.
/// The shares are equal runs of the grid in row-major order, so generated code is a plain nest of
/// loops, with no division, and a thread streams through consecutive memory.
///
///   grid [3, 4], share 0 of 2:   [0, 1) x [0, 4),  then  [1, 2) x [0, 2)
void for_each_box(std::span<const int64_t> extents, int share, int share_count,
                  const std::function<void(const int64_t* bounds)>& run);

}  // namespace frit::cpu
