#pragma once

#include <cstdint>
#include <string>

namespace frit {

inline constexpr int kCacheLineBytes = 64;

/// What schedulers and lowering know of the machine.
struct Target {
  /// Such as "cpu:znver5".
  std::string name;
  int vector_bytes = 16;
  /// The narrowest element that one instruction loads or stores under a mask of lanes; 0 if the
  /// machine has no such instruction.
  int narrowest_masked_bytes = 0;
  bool has_streaming_stores = false;
  /// A core's own cache.
  int64_t core_cache_bytes = int64_t{512} << 10;
  /// The cache that cores share.
  int64_t shared_cache_bytes = int64_t{16} << 20;

  bool masks(int element_bytes) const {
    return narrowest_masked_bytes != 0 && element_bytes >= narrowest_masked_bytes;
  }
};

}  // namespace frit
