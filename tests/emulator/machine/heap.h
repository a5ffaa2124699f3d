#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>

#include "emulator.h"

namespace frit::emulator {

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

/// An array from the C allocator, whose pages cost nothing until they are touched.
template <typename T>
using LazyArray = std::unique_ptr<T[], Free>;

/// Spares a large array most of its page faults, where the system has huge pages.
void prefer_huge_pages(void* memory, size_t bytes);

/// Writes a pattern that is a NaN in every float type, and huge in every integer type.
void fill_with_garbage(std::span<std::byte> memory);

struct Allocation {
  enum class Kind : uint8_t { Device, MappedHost, ModuleVariable };

  std::byte* at(uint64_t device_address) const { return &data[device_address - address]; }
  bool holds(uint64_t first, uint64_t count) const {
    return count <= bytes && first - address <= bytes - count;
  }

  Kind kind;
  int device;
  uint64_t address;
  uint64_t bytes;
  LazyArray<std::byte> data;
  FritEmulatorTraffic traffic{};
};

/// The one address space of all devices.
///
/// A device address is none that the host can map, lies far from every other allocation, is aligned
/// to no more than the promised 256 bytes, and is never used again.
class Heap {
 public:
  Allocation& allocate(Allocation::Kind kind, int device, uint64_t bytes);
  void free(uint64_t address) { allocations_.erase(address); }
  void free_all_of(int device);

  /// The allocation that holds a byte, or null.
  Allocation* find(uint64_t address);
  /// The allocation that a stray address was most likely meant for, or null.
  const Allocation* find_near(uint64_t address) const;

  std::map<uint64_t, Allocation>& allocations() { return allocations_; }

 private:
  std::map<uint64_t, Allocation> allocations_;
  uint64_t next_address_ = uint64_t{1} << 54;
};

}  // namespace frit::emulator
