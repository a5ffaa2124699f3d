#pragma once

#include <array>
#include <cstdint>

namespace frit::emulator {

struct Device {
  const char* name;
  int architecture;  ///< 90 for sm_90.
  int processors;
  uint32_t block_threads;
  int processor_threads;
  uint32_t opt_in_shared_bytes;
  int l2_bytes;
  uint64_t memory_bytes;

  /// What a block may have without asking.
  uint32_t default_shared_bytes() const {
    return opt_in_shared_bytes < 48 << 10 ? opt_in_shared_bytes : 48 << 10;
  }
  std::array<uint32_t, 3> max_block() const { return {block_threads, block_threads, 64}; }
};

constexpr std::array<uint32_t, 3> kMaxGrid{0x7fffffff, 65535, 65535};

constexpr Device kEmulatedH100{"Emulated H100",   90, 132, 1024, 2048, 227 << 10, 50 << 20,
                               uint64_t{80} << 30};

constexpr std::array<Device, 6> kDevices{{
    kEmulatedH100,
    kEmulatedH100,
    {"Emulated tiny GPU", 80, 4, 64, 256, 8 << 10, 1 << 20, uint64_t{256} << 20},
    {"Emulated T4", 75, 40, 1024, 1024, 64 << 10, 4 << 20, uint64_t{16} << 30},
    {"Emulated GTX 1080", 61, 20, 1024, 2048, 48 << 10, 2 << 20, uint64_t{8} << 30},
    {"Emulated A100", 80, 108, 1024, 2048, 163 << 10, 40 << 20, uint64_t{40} << 30},
}};

}  // namespace frit::emulator
