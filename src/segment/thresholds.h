#pragma once

#include <cstdint>

#include "support/target.h"

namespace frit::segment {

/// The sizes at which segmenting decides otherwise, for those that depend on the target.
struct Thresholds {
  /// With fewer rows than this, threads cannot divide a reduction by rows.
  int64_t fewest_rows;
  /// One thread, or one block, reduces this many elements about as soon as several could.
  int64_t most_serial_elements;
  /// A block of a split reduction reads at least so many elements, and shrinks them so many times.
  int64_t least_block_elements;
  int64_t least_block_shrinkage;
  /// How many partial results the first stage may leave: some thousands for each thread of the
  /// largest CPUs, or some dozens for each that a GPU holds. It does not follow the threads in use,
  /// since their number may change no bit.
  int64_t most_partial_results;
  /// How many elements a float32 sum may have down a column. A GPU's threads divide them.
  int64_t longest_narrow_column;
  /// How many products may share an epilogue. On a GPU each has a tile in shared memory.
  int64_t most_products;

  static Thresholds of(const Target& target);
};

}  // namespace frit::segment
