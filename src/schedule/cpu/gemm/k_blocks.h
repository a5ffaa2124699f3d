#pragma once

#include <optional>

#include "schedule/ir/named_loops.h"
#include "schedule/steps/gemm/tiles.h"

// How a packed GEMM walks K: in blocks, whose panels stay in the core's cache.

namespace frit::schedule {

/// Rounding errors grow with the length of a block.
inline constexpr int64_t kLongestBlock = 2048;

/// The loops over K, outermost first.
struct KLoops {
  /// Absent if there is one block.
  std::optional<NamedLoops::Loop> block;
  /// Over the runs in a block, if each is read where it lies.
  std::optional<NamedLoops::Loop> run;
  NamedLoops::Loop step;
  NamedLoops::Loop unrolled;
};

/// Blocks of at most `most` iterations, with whole periods in each.
KLoops split_k(NamedLoops& loops, Schedule& schedule, const Target& target, int64_t most,
               int64_t period);

/// Equal blocks of about that many, each of which has whole runs of K, or lies within one.
///
///   3 x 3 windows of 64 channels, most 400       K = 576 has 3 runs, and becomes [3, 192]
KLoops split_k_by_runs(NamedLoops& loops, Schedule& schedule, const Target& target, int64_t most,
                       const sym::Expr& run, bool is_in_place);

}  // namespace frit::schedule
