#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "target/instructions.h"

namespace frit {

inline constexpr int kCacheLineBytes = 64;

inline constexpr int kWarpThreads = 32;
/// The most that one of a GPU's instructions moves, and so the most alignment that matters there.
inline constexpr int kWidestAccessBytes = 16;
/// The threads that together move a line of 128 bytes, which is one row of shared memory's banks.
inline constexpr int64_t kThreadsAcrossLine = 8;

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

  bool has_async_copies() const { return architecture >= 80; }

  friend auto operator<=>(const Gpu&, const Gpu&) = default;
};

/// A long float32 sum is added up in chunks of this many elements, whose sums are then added.
inline constexpr int64_t kSumChunk = 4096;

/// A GEMM with up to this many rows, as in decoding, is bound by reading its other operand.
inline constexpr int64_t kMostFewLines = 8;
/// One tile of a GEMM takes up to this many rows, so that its other operand is read once.
inline constexpr int64_t kMostLinesInOneTile = 128;

/// The thresholds of the passes that serve every target. tuning.cpp has their values.
struct Tuning {
  /// With fewer rows than this, threads cannot divide a reduction by rows.
  int64_t fewest_rows;
  /// Up to this many elements, one thread or one block reduces about as fast as several would.
  int64_t most_serial_elements;
  /// Whether that limit is for each row, and not for them all: threads start at no further cost.
  bool limits_each_row;
  /// How many columns one block of threads reduces together; 0 if it may take any number.
  int64_t columns_in_block;
  /// A block of a split reduction reads at least so many elements, and shrinks them so many times.
  int64_t least_block_elements;
  int64_t least_block_shrinkage;
  /// How many partial results the first stage may leave: some thousands for each thread of the
  /// largest CPUs, or some dozens for each that a GPU holds. It does not follow the threads in use,
  /// since their number may change no bit.
  int64_t most_partial_results;
  /// How many elements a float32 sum may have down a column. A GPU's threads divide them.
  int64_t longest_narrow_column;
  /// After this many iterations, an accumulator is added to memory and starts again, so that
  /// rounding errors stay small. Each of a GPU's many threads has a short part already.
  int64_t longest_register_sum;
  /// How many GEMMs may share an epilogue. On a GPU each has a tile in shared memory.
  int64_t most_products;
  /// The most rows in a tile of a chain of GEMMs; 0 if the target has no scheduler for chains.
  int64_t most_chain_rows;
  /// The memory that such a tile must fit, if threads share it; else 0.
  int64_t shared_chain_bytes;
  /// A pass over a row of more bytes does not find it in cache.
  int64_t longest_cached_row_bytes;
  /// How much of a large computed tensor a top-k takes at a time.
  int64_t top_k_chunk_bytes;

  /// The most scratch memory that one tensor may take.
  int64_t largest_table_bytes;
  /// The instructions that pick a vector of every second, third or such element out of dense ones.
  int strided_load_work;
  /// Scratch buffers are whole multiples of this many bytes.
  int scratch_alignment;
  /// Stages with much work share outer loops only if those have at least this many iterations.
  int64_t fewest_shared_iterations;
  /// The width of a transposed tile, and the size up to which it may be taller than it is wide.
  int64_t transpose_edge_bytes;
  int64_t transpose_tile_bytes;
};

/// What the compiler knows of the machine.
struct Target {
  /// Such as "cpu:znver5" or "cuda:sm_90".
  std::string name;
  /// A CPU's vector register, or a GPU's widest access.
  int vector_bytes = 16;
  /// 0 where a vector is any number of a thread's scalar registers.
  int vector_registers = 16;
  /// Whether vectors start at multiples of their length, and move in pieces as wide as their
  /// addresses are aligned.
  bool aligns_vectors = false;
  /// The narrowest element that one instruction loads or stores under a mask of lanes; 0 if the
  /// machine has no such instruction.
  int narrowest_masked_bytes = 0;
  /// The rows of `kMatrixInstructions` that its vector unit has.
  std::vector<const MatrixInstruction*> dot_products;
  /// How many registers a table of 16 float32 takes, if lanes can be picked from it by index; else
  /// 0.
  int registers_in_table = 0;
  bool has_prefetches = true;
  /// Whether the host can read its memory without waiting for it.
  bool shares_host_memory = true;
  bool has_streaming_stores = false;
  /// If not, only the last of the updates that overwrite one element is computed.
  bool scatters_in_order = true;
  /// The machine's hardware threads, however many are in use: their number may change no bit.
  int64_t threads = 8;
  /// A core's own cache.
  int64_t core_cache_bytes = int64_t{512} << 10;
  /// The cache that cores share.
  int64_t shared_cache_bytes = int64_t{16} << 20;
  Tuning tuning{};
  /// Only the pipeline and the folders for GPUs may look at it.
  std::optional<Gpu> gpu;

  bool masks(int element_bytes) const {
    return narrowest_masked_bytes != 0 && element_bytes >= narrowest_masked_bytes;
  }
  /// Null if it has none for a GEMM of that dtype.
  const MatrixInstruction* dot_product(DType dtype) const {
    const auto found = std::ranges::find(dot_products, dtype, &MatrixInstruction::operands);
    return found != dot_products.end() ? *found : nullptr;
  }
};

/// In a CPU's dot product along K, how many elements go into each lane of an accumulator. Even with
/// no instruction for pairs of bfloat16, splitting them costs less than widening each.
inline int factors_in_lane(const Target& target, DType dtype) {
  if (const MatrixInstruction* dot = target.dot_product(dtype)) return dot->k;
  return dtype == DType::BFloat16 ? 2 : 1;
}

Tuning cpu_tuning(int64_t core_cache_bytes);
Tuning gpu_tuning(const Gpu& gpu);

}  // namespace frit
