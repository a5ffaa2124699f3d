#pragma once

#include <cstdint>
#include <vector>

#include "machine/program.h"

namespace frit::emulator {

/// Who touched memory, and when. No access has the time 0.
struct Stamp {
  uint32_t time;
  uint32_t thread;
};

/// Knows which accesses of a launch happen before which. Time advances at every barrier, and
/// blocks run one after another, so a time also tells the running block from earlier ones.
class Clock {
 public:
  void start_block() { block_start_ = block_barrier_ = ++now_; }
  void pass_block_barrier() { block_barrier_ = ++now_; }
  void pass_warp_barrier(int warp, LaneMask team);

  uint32_t now() const { return now_; }
  Stamp stamp(int thread) const { return {now_, static_cast<uint32_t>(thread)}; }

  bool is_in_this_block(uint32_t time) const { return time >= block_start_; }
  bool is_before_block_barrier(uint32_t time) const { return time < block_barrier_; }

  /// Whether an access is of this block, and all of its threads have passed a barrier since.
  bool is_settled(uint32_t time) const {
    return is_in_this_block(time) && is_before_block_barrier(time);
  }

  /// Whether an access of this block happens before what `thread` does now.
  bool orders(Stamp earlier, uint32_t thread) const {
    if (is_before_block_barrier(earlier.time) || earlier.thread == thread) return true;
    return earlier.thread / kLanes == thread / kLanes && thread < horizons_.size() &&
           earlier.time < horizons_[thread][earlier.thread % kLanes];
  }

 private:
  uint32_t now_ = 0;
  uint32_t block_start_ = 0;
  uint32_t block_barrier_ = 0;
  /// Vector clocks: for a thread and a lane of its warp, the time before which it has seen all that
  /// the lane did.
  std::vector<Row> horizons_;
};

}  // namespace frit::emulator
