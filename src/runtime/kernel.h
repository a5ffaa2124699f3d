#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/device.h"

namespace frit::runtime {

/// The threaded loops of one of a kernel's loop nests.
struct Grid {
  std::vector<int64_t> extents;
  /// About how many instructions a scalar machine would run for all of it.
  int64_t work = 0;
  /// On a GPU, for each block.
  int64_t shared_bytes = 0;

  /// On a GPU, its one extent.
  int64_t blocks() const { return extents.at(0); }
};

/// The part of a launch that only shapes and strides decide.
struct Launch {
  std::vector<int64_t> integers;
  std::vector<Grid> grids;
  /// The total work of the grids that threads can divide.
  int64_t divisible_work = 0;
  /// For each thread of a CPU; for all those of a GPU together.
  int64_t scratch_bytes = 0;
  int64_t bytes_moved = 0;
  /// If so, its results would not stay in cache, and need not be read into it first.
  bool outgrows_cache = false;
};

/// Compiled code, ready to run on its device.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// `inputs` and `outputs` hold a tensor's address, or a scalar's bits. On a CPU it raises the
  /// error that the code meets, if any; on a GPU that is an assertion, which later calls raise.
  virtual void run(std::span<const uint64_t> inputs, std::span<const uint64_t> outputs,
                   const Launch& launch, const Queue& queue) const = 0;

  /// The size of the temporary that `run` would now ask its queue for, as its scratch memory.
  virtual int64_t scratch_bytes(const Launch& launch) const { return launch.scratch_bytes; }

  /// Whether `run` would now wake other threads of the host.
  virtual bool wakes_threads(const Launch& /*launch*/) const { return false; }
  /// Runs `work` with those threads kept awake, which makes each launch in it cheaper.
  virtual void keeping_threads(const std::function<void()>& work) const { work(); }
};

}  // namespace frit::runtime
