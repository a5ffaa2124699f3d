#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Up to this stride, loading whole vectors and shuffling them beats a gather.
inline constexpr int64_t kWidestShuffledStride = 8;

/// In elements. A longer run of padding is not read from a buffer of zeros, but masked.
inline constexpr int64_t kLongestRunOfZeros = 4096;

/// How the lanes of a vector lie in memory.
enum class Pattern : uint8_t { Broadcast, Dense, Reversed, Strided, Transposed, Gathered };

std::string to_string(Pattern pattern);

/// The pattern of `offset` as `variable` counts lanes.
Pattern pattern_along(const sym::Expr& offset, sym::Symbol variable);

/// A load or a store in the body of a stage.
struct Access {
  Buffer buffer;
  bool is_store = false;
  sym::Expr offset;
  int element_bytes = 0;
  /// Its share of the memory that the stage touches, in the example call.
  int64_t bytes = 0;
};

/// Drops the accesses that move under an eighth of the bytes of the largest.
std::vector<Access> large_ones(std::vector<Access> accesses);

/// The pattern of one of the accesses of a body. A store cannot skip elements, so a strided one is
/// scattered unless the others fill its gaps, or make a square block with it.
Pattern pattern_along(const Access& access, std::span<const Access> body, sym::Symbol variable,
                      int lanes);

/// The loads in `trace`, which is of `stage` in `scope`, and then the stage's stores.
std::vector<Access> accesses(const Schedule& schedule, int stage, const Trace& trace,
                             const sym::Scope& scope);
/// With those behind the reductions that have no stage yet.
std::vector<Access> accesses(const Schedule& schedule, int stage);

/// Every integer that the body of a stage computes from its loop variables: offsets, the tests of
/// cats, iotas, and the indices of reductions. Those of the largest tensors come first.
std::vector<sym::Expr> index_arithmetic(const Schedule& schedule, int stage);

/// The iterations of the loops of `stage` from `first` inwards, multiplied.
sym::Expr iterations_from(const Schedule& schedule, int stage, int first);
/// The same, in the example call.
inline int64_t example_iterations(const Schedule& schedule, int stage, int first = 0) {
  return schedule.example(iterations_from(schedule, stage, first));
}

/// About how many bytes the kernel reads and writes, counting each tensor's elements once.
sym::Expr bytes_moved(const Schedule& schedule);

}  // namespace frit::schedule
