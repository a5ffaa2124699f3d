#include "machine/shared_memory.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "machine/heap.h"
#include "machine/traffic.h"

namespace frit::emulator {
namespace {

using Kind = Request::Kind;

[[noreturn]] void reject(const Request& request, int lane, Message reason) {
  request.reject(Result::LaunchFailed, lane, Space::Shared, reason);
}

[[noreturn]] void reject_race(const Request& request, int lane, const char* what, int thread) {
  reject(request, lane,
         {"races with a ", what, " by thread ", thread, ": no barrier lies between them"});
}

}  // namespace

SharedMemory::SharedMemory(uint32_t bytes, int granule, const Clock& clock)
    : clock_(clock),
      granule_shift_(std::countr_zero(static_cast<unsigned>(granule))),
      data_(bytes),
      histories_(bytes >> granule_shift_) {
  fill_with_garbage(data_);
}

std::span<SharedMemory::History> SharedMemory::histories(uint32_t address, size_t bytes) {
  return {&histories_[(address - kSharedBase) >> granule_shift_], bytes >> granule_shift_};
}

void SharedMemory::resolve(Request& request, LaneMask lanes) {
  locate(request, lanes);
  bank_conflicts_ += count_bank_conflicts(request, lanes);
  if (request.kind == Kind::Load) {
    record_reads(request, lanes);
    return;
  }
  for (const int lane : Lanes{lanes}) {
    for (History& history : histories(request.addresses[lane], request.bytes)) {
      check_last_write(history, request, lane);
      record_write(history, request, lane);
    }
  }
}

void SharedMemory::locate(Request& request, LaneMask lanes) {
  const LaneMask outside = lanes & ~request.locate(lanes, kSharedBase, data_);
  if (outside == 0) return;
  const int lane = first_lane(outside);
  request.reject(Result::IllegalAddress, lane, Space::Shared,
                 {"is out of bounds: offset ", request.addresses[lane] - kSharedBase,
                  " in the launch's ", data_.size(), " bytes of shared memory"});
}

void SharedMemory::land(uint32_t address, std::span<const std::byte> data, int thread) {
  std::ranges::copy(data, &data_[address - kSharedBase]);
  for (History& history : histories(address, data.size())) {
    history.write = clock_.stamp(thread);
    history.write_kind = Kind::Store;
  }
}

inline void SharedMemory::check_last_write(const History& history, Request& request,
                                           int lane) const {
  if (!clock_.is_in_this_block(history.write.time)) {
    if (request.kind == Kind::Store || request.kind == Kind::AsyncStore) return;
    reject(request, lane, {"reads shared memory that was never written"});
  }
  if (history.write_kind == Kind::AsyncStore) {
    reject(request, lane,
           {"meets a cp.async that thread ", history.write.thread, " has not waited for"});
  }
  if (clock_.orders(history.write, request.thread(lane))) return;
  if (request.kind == Kind::Atomic && history.write_kind == Kind::Atomic) return;
  if (request.kind != Kind::Store) reject_race(request, lane, "write", history.write.thread);
  request.contested |= lane_bit(lane);
  request.rivals[lane] = history.write;
}

void SharedMemory::record_reads(Request& request, LaneMask lanes) {
  const int warp = request.warp;
  const size_t bytes = request.bytes;
  const int granule = 1 << granule_shift_;
  while (lanes != 0) {
    // Neighbours that read one place are recorded together.
    const LaneMask before = lanes;
    const uint64_t address = request.addresses[first_lane(lanes)];
    do {
      lanes &= lanes - 1;
    } while (lanes != 0 && request.addresses[first_lane(lanes)] == address);
    const LaneMask readers = before ^ lanes;

    unsigned used = request.access.used_bytes;
    for (History& history : histories(address, bytes)) {
      if (std::countr_zero(std::exchange(used, used >> granule)) >= granule) continue;
      if (!clock_.is_settled(history.write.time) || history.write_kind == Kind::AsyncStore)
          [[unlikely]] {
        for (const int lane : Lanes{readers}) check_last_write(history, request, lane);
      }
      record_read(history, warp, readers);
    }
  }
}

inline void SharedMemory::record_read(History& history, int warp, LaneMask lanes) const {
  const int thread = warp * kLanes + first_lane(lanes);
  if (clock_.is_before_block_barrier(history.read_time)) {
    history.reading_warp = warp;
    history.other_reader = -1;
    history.readers = 0;
  } else if (history.reading_warp != warp) {
    // Only a block barrier orders two warps, so one witness is enough.
    history.other_reader = thread;
    return;
  } else if (history.read_time != clock_.now()) {
    // Whatever follows this read also follows those that it follows.
    for (const int lane : Lanes{lanes})
      history.readers = unordered_readers(history, warp * kLanes + lane);
  }
  history.read_time = clock_.now();
  history.readers |= lanes;
}

inline void SharedMemory::record_write(History& history, const Request& request, int lane) const {
  const int thread = request.thread(lane);
  if (!clock_.is_before_block_barrier(history.read_time)) {
    if (const LaneMask readers = unordered_readers(history, thread)) {
      reject_race(request, lane, "read", history.reading_warp * kLanes + first_lane(readers));
    }
    if (history.other_reader >= 0) reject_race(request, lane, "read", history.other_reader);
  }
  history.write = clock_.stamp(thread);
  history.write_kind = request.kind;
}

LaneMask SharedMemory::unordered_readers(const History& history, int thread) const {
  LaneMask unordered = 0;
  for (const int lane : Lanes{history.readers}) {
    const Stamp read{history.read_time,
                     static_cast<uint32_t>(history.reading_warp * kLanes + lane)};
    if (!clock_.orders(read, thread)) unordered |= lane_bit(lane);
  }
  return unordered;
}

}  // namespace frit::emulator
