#include "segment/thresholds.h"

#include <algorithm>
#include <limits>

namespace frit::segment {

Thresholds Thresholds::of(const Target& target) {
  if (!target.gpu) {
    return {.fewest_rows = 16,
            .most_serial_elements = 64 << 10,
            .least_block_elements = 64 << 10,
            .least_block_shrinkage = 32,
            .most_partial_results = 2 << 20,
            .longest_narrow_column = 64,
            .most_products = std::numeric_limits<int64_t>::max()};
  }
  constexpr int64_t kBytesForProduct = 8 << 10;
  const Gpu& gpu = *target.gpu;
  return {.fewest_rows = gpu.processors,
          .most_serial_elements = 64 * gpu.block_threads,
          .least_block_elements = 8 * gpu.block_threads,
          .least_block_shrinkage = 16,
          .most_partial_results = int64_t{64} * gpu.processors * gpu.block_threads,
          .longest_narrow_column = 1024,
          .most_products = std::max<int64_t>(gpu.shared_bytes / kBytesForProduct, 1)};
}

}  // namespace frit::segment
