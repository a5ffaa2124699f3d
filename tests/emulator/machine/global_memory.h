#pragma once

#include <vector>

#include "machine/heap.h"
#include "machine/request.h"

namespace frit::emulator {

/// One launch's view of the heap. It checks bounds, counts traffic, and finds two kinds of race:
/// unordered stores of different values, and ld.global.nc of bytes that the launch writes.
class GlobalMemory {
 public:
  GlobalMemory(Heap& heap, int device, const Program& program, const Clock& clock);

  void resolve(Request& request, LaneMask lanes);

 private:
  /// What the launch has done to one allocation. Each array appears when it is first needed.
  struct History {
    Allocation* allocation;
    LazyArray<Stamp> stores;           ///< The last of each granule.
    LazyArray<uint16_t> cached_bytes;  ///< A bit for each byte that ld.global.nc has read.
  };

  History& history_of(const Request& request, int lane);
  void record_cached_load(History& history, const Request& request, LaneMask lanes) const;
  void record_store(History& history, Request& request, LaneMask lanes);
  bool is_ordered(Stamp store, int thread) const;

  Heap& heap_;
  int device_;
  const Clock& clock_;
  int granule_shift_;
  bool has_fence_;
  uint32_t last_atomic_time_ = 0;
  std::vector<History> histories_;
};

}  // namespace frit::emulator
