#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "schedule/ir/access.h"
#include "target/target.h"

// On a GPU, each iteration of a nest's threaded loops goes to a team: one thread, part of a warp, a
// warp or a whole block. These are the sizes that the steps for GPUs agree on.

namespace frit::schedule {

/// Enough for a thread to have several loads in flight, and few enough for a processor to keep many
/// threads.
inline constexpr int64_t kUsualElementsInThread = 16;
/// What a thread may keep of any one tensor between passes.
inline constexpr int64_t kMostElementsInThread = 32;

/// A thread that adds fewer elements of a column spends more on exchanging its sum than on them.
inline constexpr int64_t kShortestColumnRun = 8;

/// Tensor cores take square tiles of the operands, of this size.
inline constexpr int kMatrixEdge = 16;

inline int usual_block(const Gpu& gpu) { return std::min(256, gpu.block_threads); }
/// Each thread of a larger block would get under 128 registers.
inline int largest_team(const Gpu& gpu) { return std::min(512, gpu.block_threads); }
inline int64_t longest_row_in_registers(const Gpu& gpu) {
  return largest_team(gpu) * kMostElementsInThread;
}
/// A team larger than a warp waits at the block's barrier, so it has a block to itself.
inline int teams_in_block(int team_size, const Gpu& gpu) {
  return team_size > kWarpThreads ? 1 : usual_block(gpu) / team_size;
}
/// With fewer threads than this, processors would wait for memory with nothing else to do.
inline int64_t threads_to_fill(const Gpu& gpu) {
  return int64_t{gpu.processors} * 2 * usual_block(gpu);
}

/// The most threads that a stage in the nest of `root` uses.
int team_size(const Schedule& schedule, int root);

/// The accesses of a team's stages, but for those of a stage that runs far less often than another,
/// such as one that stores a reduction's results.
std::vector<Access> busy_accesses(const Schedule& schedule, const std::vector<int>& stages);

/// Those of `accesses` that are to large tensors in global memory.
std::vector<Access> large_in_memory(std::vector<Access> accesses);

/// How many elements of the widest of those make one whole access.
/// With more lanes, each instruction would leave gaps between neighbouring threads.
int most_lanes(const std::vector<Access>& accesses, const Target& target);

}  // namespace frit::schedule
