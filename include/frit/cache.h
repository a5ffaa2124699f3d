#pragma once

#include <cstdint>
#include <string>

// Compiled kernels are kept on disk for later processes. FRIT_CACHE_DIR says where, and
// FRIT_CACHE_MIB how many. The cache may be deleted at any time.

namespace frit {

struct CacheUsage {
  /// Empty if no variable names one, not even HOME.
  std::string directory;
  int64_t kernels = 0;
  int64_t bytes = 0;
  int64_t most_bytes = 0;
};

CacheUsage cache_usage();

/// Removes the cache's own files, and no others. An `Error` names one that could not be removed.
void clear_cache();

}  // namespace frit
