#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace frit {

inline constexpr int kCacheLineBytes = 64;

inline constexpr int kWarpThreads = 32;
/// The most that one of a GPU's instructions moves, and so the most alignment that matters there.
inline constexpr int kWidestAccessBytes = 16;

/// What schedulers know of a GPU.
struct Gpu {
  /// 90 for sm_90.
  int architecture = 90;
  /// Streaming multiprocessors.
  int processors = 132;
  /// The most in one block: a power of two, and at least a warp.
  int block_threads = 1024;
  /// The most shared memory that one block may ask for.
  int64_t shared_bytes = int64_t{227} << 10;

  friend auto operator<=>(const Gpu&, const Gpu&) = default;
};

/// What schedulers and lowering know of the machine.
struct Target {
  /// Such as "cpu:znver5" or "cuda:sm_90".
  std::string name;
  /// A CPU's vector register, or a GPU's widest access.
  int vector_bytes = 16;
  int vector_registers = 16;
  /// Whether one instruction adds the products of two pairs of bfloat16 to each float32 lane.
  bool multiplies_pairs = false;
  /// The narrowest element that one instruction loads or stores under a mask of lanes; 0 if the
  /// machine has no such instruction.
  int narrowest_masked_bytes = 0;
  bool has_streaming_stores = false;
  /// A core's own cache.
  int64_t core_cache_bytes = int64_t{512} << 10;
  /// The cache that cores share.
  int64_t shared_cache_bytes = int64_t{16} << 20;
  /// A GPU has no use for the masks, stores and caches above.
  std::optional<Gpu> gpu;

  bool masks(int element_bytes) const {
    return narrowest_masked_bytes != 0 && element_bytes >= narrowest_masked_bytes;
  }
};

}  // namespace frit
