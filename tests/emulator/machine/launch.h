#pragma once

#include <span>

#include "machine/clock.h"
#include "machine/global_memory.h"
#include "machine/program.h"
#include "machine/shared_memory.h"

namespace frit::emulator {

struct LaunchConfig {
  int device;
  Extents grid;
  Extents block;
  uint32_t dynamic_shared_bytes;
  std::span<std::byte> parameters;
  uint64_t seed;
};

/// One run of a kernel: the state that its warps share.
class Launch {
 public:
  Launch(const Program& program, const LaunchConfig& config, Heap& heap);

  /// Runs the blocks one at a time, and each block's warps from barrier to barrier, both in a
  /// shuffled order. Throws a Failure at the first fault.
  void run();

  int threads() const { return config.block[0] * config.block[1] * config.block[2]; }

  const Program& program;
  const LaunchConfig config;
  Clock clock;
  GlobalMemory global;
  SharedMemory shared;
  Extents block_index{};
  int barrier_votes = 0;  ///< The threads that brought a true predicate to the last bar.red.
  uint64_t local_bytes = 0;
  uint64_t instructions = 0;

 private:
  void run_block(std::span<Warp*> warps);
  bool pass_barrier(std::span<Warp*> warps);
  uint64_t random();

  uint64_t random_state_;
};

}  // namespace frit::emulator
