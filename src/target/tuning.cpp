#include <algorithm>
#include <limits>

#include "target/target.h"

namespace frit {

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

Tuning cpu_tuning(int64_t core_cache_bytes) {
  return {.fewest_rows = 16,
          .most_serial_elements = 64 << 10,
          .limits_each_row = false,
          .columns_in_block = 0,
          .least_block_elements = 64 << 10,
          .least_block_shrinkage = 32,
          .most_partial_results = 2 << 20,
          .longest_narrow_column = 64,
          .longest_register_sum = kSumChunk,
          .most_products = kNoLimit,
          .most_chain_rows = 64,
          .shared_chain_bytes = 0,
          .longest_cached_row_bytes = 8 * core_cache_bytes,
          .top_k_chunk_bytes = 2 * core_cache_bytes,
          .largest_table_bytes = core_cache_bytes / 4,
          .strided_load_work = 4,
          .scratch_alignment = kCacheLineBytes,
          .fewest_shared_iterations = 0,
          // Rows are written a few cache lines at a time, and columns are read in long runs.
          .transpose_edge_bytes = 256,
          .transpose_tile_bytes = core_cache_bytes / 8};
}

Tuning gpu_tuning(const Gpu& gpu) {
  constexpr int64_t kBytesForProduct = 8 << 10;
  return {.fewest_rows = gpu.processors,
          .most_serial_elements = 64 * gpu.block_threads,
          .limits_each_row = true,
          .columns_in_block = kWarpThreads,
          .least_block_elements = 8 * gpu.block_threads,
          .least_block_shrinkage = 16,
          .most_partial_results = int64_t{64} * gpu.processors * gpu.block_threads,
          .longest_narrow_column = 1024,
          .longest_register_sum = kNoLimit,
          .most_products = std::max<int64_t>(gpu.shared_bytes / kBytesForProduct, 1),
          .most_chain_rows = std::min(64, gpu.block_threads / 4),
          .shared_chain_bytes = gpu.shared_bytes,
          .longest_cached_row_bytes = gpu.shared_bytes / 2,
          .top_k_chunk_bytes = 32 << 20,
          .largest_table_bytes = gpu.shared_bytes / 2,
          .strided_load_work = 0,
          .scratch_alignment = kWidestAccessBytes,
          .fewest_shared_iterations = gpu.processors,
          .transpose_edge_bytes = kThreadsAcrossLine * kWidestAccessBytes,
          .transpose_tile_bytes = 0};
}

}  // namespace frit
