#pragma once

#include <span>
#include <vector>

#include "machine/request.h"

namespace frit::emulator {

/// The shared memory of the running block. It checks bounds, counts bank conflicts, and fails on a
/// read of what was never written and on any two accesses that race, in whatever order they ran.
class SharedMemory {
 public:
  SharedMemory(uint32_t bytes, int granule, const Clock& clock);

  void resolve(Request& request, LaneMask lanes);

  /// Completes an asynchronous store that `resolve` has accepted.
  void land(uint32_t address, std::span<const std::byte> data, int thread);

  uint64_t bank_conflicts() const { return bank_conflicts_; }

 private:
  /// The accesses to one granule that a later one could race with.
  struct History {
    Stamp write;
    Request::Kind write_kind;  ///< AsyncStore only while the copy is in flight.
    uint8_t reading_warp;
    int16_t other_reader;  ///< A thread of any other warp, or -1.
    uint32_t read_time;    ///< The latest.
    LaneMask readers;
  };

  void locate(Request& request, LaneMask lanes);
  std::span<History> histories(uint32_t address, size_t bytes);
  void check_last_write(const History& history, Request& request, int lane) const;
  void record_reads(Request& request, LaneMask lanes);
  void record_read(History& history, int warp, LaneMask lanes) const;
  void record_write(History& history, const Request& request, int lane) const;
  LaneMask unordered_readers(const History& history, int thread) const;

  const Clock& clock_;
  int granule_shift_;
  std::vector<std::byte> data_;
  std::vector<History> histories_;
  uint64_t bank_conflicts_ = 0;
};

}  // namespace frit::emulator
