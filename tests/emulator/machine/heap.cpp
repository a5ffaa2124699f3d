#include "machine/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "failure.h"
#include "machine/program.h"

namespace frit::emulator {
namespace {

/// Beyond this, an array's pages are left untouched, so that a huge one can be used sparsely.
constexpr uint64_t kMostDenseBytes = uint64_t{256} << 20;
constexpr uint64_t kAlignment = 256;
/// Wider than a 32-bit offset reaches.
constexpr uint64_t kGap = uint64_t{1} << 34;

}  // namespace

void prefer_huge_pages(void* memory, size_t bytes) {
  constexpr uint64_t kHugePage = 2 << 20;
  const auto start = reinterpret_cast<uint64_t>(memory);
  const uint64_t first = round_up(start, kHugePage);
  const uint64_t end = (start + bytes) / kHugePage * kHugePage;

  if (first < end && bytes <= kMostDenseBytes)
    madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

void fill_with_garbage(std::span<std::byte> memory) {
  constexpr uint64_t kPattern = 0x7fff7fff7fff7fff;
  const size_t whole = memory.size() / sizeof kPattern * sizeof kPattern;
  for (size_t i = 0; i < whole; i += sizeof kPattern) {
    std::memcpy(&memory[i], &kPattern, sizeof kPattern);
  }
  std::ranges::fill(memory.subspan(whole), std::byte{0x7f});
}

Allocation& Heap::allocate(Allocation::Kind kind, int device, uint64_t bytes) {
  LazyArray<std::byte> data(
      static_cast<std::byte*>(std::aligned_alloc(kAlignment, round_up(bytes, kAlignment))));
  if (!data || bytes > round_up(bytes, kAlignment)) {
    fail(Result::OutOfMemory, {"the host cannot provide ", bytes, " bytes"});
  }
  prefer_huge_pages(data.get(), bytes);
  fill_with_garbage({data.get(), std::min(bytes, kMostDenseBytes)});

  auto address = reinterpret_cast<uint64_t>(data.get());
  if (kind != Allocation::Kind::MappedHost) {
    address = next_address_ + kAlignment;
    next_address_ += round_up(bytes, kGap) + kGap;
  }
  return allocations_[address] = {kind, device, address, bytes, std::move(data)};
}

void Heap::free_all_of(int device) {
  std::erase_if(allocations_, [&](const auto& entry) { return entry.second.device == device; });
}

Allocation* Heap::find(uint64_t address) {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& allocation = (--after)->second;
  return allocation.holds(address, 1) ? &allocation : nullptr;
}

const Allocation* Heap::find_near(uint64_t address) const {
  const Allocation* nearest = nullptr;
  uint64_t least = kGap / 2;
  for (const auto& [start, allocation] : allocations_) {
    const uint64_t distance =
        address < start ? start - address : address - std::min(address, start + allocation.bytes);
    if (distance < least) {
      least = distance;
      nearest = &allocation;
    }
  }
  return nearest;
}

}  // namespace frit::emulator
