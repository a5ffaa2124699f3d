#include "machine/global_memory.h"

#include <algorithm>

#include "machine/traffic.h"

namespace frit::emulator {
namespace {

constexpr int kBytesPerBitSet = 16;

template <typename T>
void ensure_allocated(LazyArray<T>& array, uint64_t last_index) {
  if (array) return;
  array.reset(static_cast<T*>(std::calloc(last_index + 1, sizeof(T))));
  if (!array) throw std::bad_alloc();
  prefer_huge_pages(array.get(), last_index * sizeof(T));
}

uint16_t byte_bits(uint64_t offset, int bytes) {
  return ((1U << bytes) - 1) << offset % kBytesPerBitSet;
}

void count_traffic(FritEmulatorTraffic& traffic, const Request& request, LaneMask lanes) {
  const int sectors = count_sectors(request, lanes);
  const int width = std::countr_zero(request.access.bytes);
  const uint32_t bytes = std::popcount(lanes) * request.bytes;
  if (request.kind != Request::Kind::Store) {
    traffic.load_sectors += sectors;
    traffic.load_bytes[width] += bytes;
  }
  if (request.kind != Request::Kind::Load) {
    traffic.store_sectors += sectors;
    traffic.store_bytes[width] += bytes;
  }
}

/// No atomic is a byte wide, so a kernel swaps the aligned word around one. Where an allocation
/// ends inside that word a GPU does not fault, and so neither does this for such an access.
uint64_t reach(const Allocation& allocation, const Request& request) {
  const bool may_swap = request.kind == Request::Kind::Atomic ||
                        (request.kind == Request::Kind::Load && request.access.is_strong);
  return may_swap ? round_up(allocation.bytes, sizeof(uint32_t)) : allocation.bytes;
}

bool holds(const Allocation& allocation, const Request& request, int lane) {
  const uint64_t bytes = reach(allocation, request);
  return request.bytes <= bytes &&
         request.addresses[lane] - allocation.address <= bytes - request.bytes;
}

}  // namespace

GlobalMemory::GlobalMemory(Heap& heap, int device, const Program& program, const Clock& clock)
    : heap_(heap),
      device_(device),
      clock_(clock),
      granule_shift_(std::countr_zero(program.global_store_granule)),
      has_fence_(program.has_fence) {}

void GlobalMemory::resolve(Request& request, LaneMask lanes) {
  while (lanes != 0) {
    History& history = history_of(request, first_lane(lanes));
    Allocation& allocation = *history.allocation;
    const LaneMask inside = request.locate(lanes, allocation.address,
                                           {allocation.data.get(), reach(allocation, request)});
    count_traffic(allocation.traffic, request, inside);
    if (request.kind != Request::Kind::Load) {
      record_store(history, request, inside);
    } else if (request.access.is_non_coherent) {
      record_cached_load(history, request, inside);
    }
    lanes &= ~inside;
  }
}

GlobalMemory::History& GlobalMemory::history_of(const Request& request, int lane) {
  const uint64_t address = request.addresses[lane];
  for (History& history : histories_) {
    if (holds(*history.allocation, request, lane)) return history;
  }
  const auto reject = [&](Message reason) {
    request.reject(Result::IllegalAddress, lane, Space::Global, reason);
  };
  Allocation* allocation = heap_.find(address);
  if (!allocation || !holds(*allocation, request, lane)) {
    const Allocation* near = heap_.find_near(address);
    if (!near) reject({"is out of bounds: no live allocation is near it"});
    reject({"is out of bounds: offset ", address - near->address, " in an allocation of ",
            near->bytes, " bytes"});
  }
  if (allocation->device != device_ && allocation->kind != Allocation::Kind::MappedHost) {
    reject({"is in the memory of device ", allocation->device, ", not of device ", device_});
  }
  return histories_.emplace_back(History{allocation});
}

void GlobalMemory::record_cached_load(History& history, const Request& request,
                                      LaneMask lanes) const {
  const uint64_t start = history.allocation->address;
  const int bytes = request.access.bytes;
  ensure_allocated(history.cached_bytes, history.allocation->bytes / kBytesPerBitSet);
  const uint64_t first = request.addresses[0] - start;
  if (!history.stores && first % kBytesPerBitSet == 0 && request.is_dense(lanes)) {
    std::fill_n(&history.cached_bytes[first / kBytesPerBitSet], kLanes * bytes / kBytesPerBitSet,
                UINT16_MAX);
    return;
  }
  for (const int lane : Lanes{lanes}) {
    const uint64_t offset = request.addresses[lane] - start;
    history.cached_bytes[offset / kBytesPerBitSet] |= byte_bits(offset, bytes);
    if (!history.stores) continue;
    for (uint64_t i = offset >> granule_shift_; i << granule_shift_ < offset + bytes; ++i) {
      if (history.stores[i].time == 0) continue;
      request.reject(Result::LaunchFailed, lane, Space::Global,
                     {"is an ld.global.nc of memory that this launch writes"});
    }
  }
}

void GlobalMemory::record_store(History& history, Request& request, LaneMask lanes) {
  const uint64_t start = history.allocation->address;
  const int bytes = request.access.bytes;
  const int granules = bytes >> granule_shift_;
  if (request.kind == Request::Kind::Atomic) last_atomic_time_ = clock_.now();
  ensure_allocated(history.stores,
                   round_up(history.allocation->bytes, sizeof(uint32_t)) >> granule_shift_);
  const uint16_t* const cached_bytes = history.cached_bytes.get();
  Stamp* const stores = history.stores.get();
  const Stamp first_stamp = clock_.stamp(request.thread(0));
  for (const int lane : Lanes{lanes}) {
    const uint64_t offset = request.addresses[lane] - start;
    if (cached_bytes && (cached_bytes[offset / kBytesPerBitSet] & byte_bits(offset, bytes)) != 0) {
      request.reject(Result::LaunchFailed, lane, Space::Global,
                     {"writes memory that this launch reads with ld.global.nc"});
    }
    const Stamp stamp{first_stamp.time, first_stamp.thread + lane};
    for (Stamp& last : std::span(&stores[offset >> granule_shift_], granules)) {
      if (last.time != 0 && !request.access.is_strong && !is_ordered(last, stamp.thread))
          [[unlikely]] {
        request.contested |= lane_bit(lane);
        request.rivals[lane] = last;
      }
      last = stamp;
    }
  }
}

bool GlobalMemory::is_ordered(Stamp store, int thread) const {
  if (clock_.is_in_this_block(store.time)) return clock_.orders(store, thread);
  // Blocks can order their stores only by a fence and an atomic. Any such pair is taken on trust.
  return has_fence_ && clock_.is_in_this_block(last_atomic_time_);
}

}  // namespace frit::emulator
