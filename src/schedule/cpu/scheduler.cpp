#include "schedule/cpu/scheduler.h"

#include <algorithm>

#include "schedule/cpu/butterflies.h"
#include "schedule/cpu/chain.h"
#include "schedule/cpu/gemm/gemm.h"
#include "schedule/cpu/inner_loops.h"
#include "schedule/cpu/streams.h"
#include "schedule/cpu/windows.h"
#include "schedule/ir/access.h"
#include "schedule/ir/schedule.h"
#include "schedule/steps/loop_order.h"
#include "schedule/steps/partition.h"
#include "schedule/steps/reuse.h"
#include "schedule/steps/rows.h"
#include "schedule/steps/sharing.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

/// So many iterations divide evenly enough among the cores of any machine.
constexpr int64_t kPlentyOfIterations = 1024;
/// A shorter vector loop is not worth the tail that dividing it would need.
constexpr int64_t kShortestDividedVectorLoop = 8192;
constexpr int64_t kMostRepeatedIterations = 64 << 10;

/// Gives threads enough of the outer loops of a stage to divide evenly, whatever the extents.
void bind_threads(Schedule& schedule, int stage) {
  // Every thread inside a stage's anchor runs that stage for itself.
  const auto runs_once = [&](int other) {
    return !schedule[other].fills_scratch() ||
           example_iterations(schedule, other) > kMostRepeatedIterations;
  };
  int64_t iterations = 1;
  int count = 0;
  for (const Axis& axis : schedule[stage].axes) {
    const std::optional<int64_t> extent = axis.full_extent().as_constant();
    const bool is_short = extent && *extent < kShortestDividedVectorLoop;
    if (iterations >= kPlentyOfIterations || axis.role != Role::Parallel ||
        axis.binding == Binding::Unroll || (axis.binding == Binding::Vector && is_short) ||
        std::ranges::any_of(schedule.stages_at({stage, count}), runs_once)) {
      break;
    }
    iterations *= extent.value_or(1);
    ++count;
  }
  schedule.parallelize(stage, count);
}

/// What stays in the caches of a few cores from call to call.
constexpr int64_t kMostCachedBytes = int64_t{8} << 20;
constexpr int64_t kFewestRowsInTile = 4;
/// Rows that interleave are read in runs as long as the tile is wide.
constexpr int64_t kNarrowestColumnTile = 64;
constexpr int64_t kWidestColumnTile = 1024;

constexpr int64_t kScanTileBytes = 16 << 10;
constexpr int64_t kShortestScanTile = 4;

/// Short rows, and rows that interleave, go a tile at a time. `has_passes` if they are read again.
RowTile cpu_row_tile(const RowLoops& rows, bool has_passes, const Target& target) {
  const auto fitting = [&](int64_t elements) {
    return power_of_two_below(elements / rows.example_length);
  };
  if (!rows.interleaved_bytes) {
    return {fitting(kRowTileElements) >= kFewestRowsInTile ? fitting(kRowTileElements) : 1};
  }
  if (!has_passes) return {kWidestColumnTile};
  const int64_t in_cache = fitting(target.core_cache_bytes / 2 / size_of(DType::Float32));
  return {std::clamp(in_cache, kNarrowestColumnTile, kWidestColumnTile)};
}

/// Splits a long innermost loop of a float32 sum into chunks, so that rounding errors stay small.
void sum_in_chunks(Schedule& schedule, int stage) {
  const auto rounds = [](const Result& result) {
    const auto* reduce = result.as<Result::Reduce>();
    return reduce != nullptr && result.layout.dtype == DType::Float32 &&
           (reduce->combiner == graph::Op::Add || reduce->combiner == graph::Op::Mul);
  };
  if (std::ranges::none_of(schedule[stage].results, rounds)) return;
  const int axis = schedule[stage].rank() - 1;
  const Axis& innermost = schedule[stage].axes[axis];
  if (innermost.role == Role::Reduced && !schedule.holds(2 * kSumChunk - innermost.full_extent())) {
    schedule.split(stage, axis, kSumChunk);
  }
}

class CpuSteps : Steps {
 public:
  using Steps::Steps;

  void run() {
    if (policy_.cuts_wide_cats) cut_wide_cats();
    if (policy_.cuts_wide_cats && !policy_.is_small) unroll_butterflies();
    if (policy_.has_rows) tile_rows();
    if (policy_.tiles && policy_.tiles_transposes) tile_transposes();
    if (policy_.nests_stages) {
      if (policy_.tiles && !policy_.is_small) tile_streams();
      share_outer_loops(schedule_, policy_.target, inside_tiles_, parts_of_cats_);
      hold_repeated_work_from(0);
      copy_transposed_tiles(in_square_blocks(policy_));
    }
    if (policy_.has_rows) add_passes();
    if (policy_.has_rows && policy_.tiles && !policy_.is_small) tile_long_scans();
    bind_to_vectors();
    if (!policy_.is_small) bind_outer_loops();
  }

 private:
  void unroll_butterflies() {
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      if (parts_of_cats_.contains(stage) || !bind_butterflies(schedule_, stage, policy_)) continue;
      tiled_.insert(stage);
      parts_of_cats_.insert(stage);
      complete_.insert(stage);
    }
  }

  void tile_rows() {
    // Blocks are matched before tiles divide them, and tiles afterwards.
    match_tiles(schedule_);
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      const std::optional<RowLoops> rows = find_row_loops(schedule_, stage);
      if (!rows) continue;
      if (policy_.has_windows && std::ssize(rows->loops) == schedule_[stage].rank()) {
        tile_for_windows(schedule_, stage, inside_tiles_);
        tiled_.insert(stage);
        continue;
      }
      const RowTile tile =
          cpu_row_tile(*rows, std::ssize(rows->loops) < schedule_[stage].rank(), policy_.target);
      const int outside = put_rows_outermost(schedule_, stage, rows->loops, tile, inside_tiles_);
      tiled_.insert(stage);
      if (policy_.tiles && !policy_.is_small)
        tile_for_reuse(schedule_, stage, outside, policy_.target);
    }
    match_tiles(schedule_);
  }

  void tile_streams() {
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      if (tiled_.contains(stage)) continue;
      tile_for_whole_lines(schedule_, stage);
      tile_for_reuse(schedule_, stage, schedule_[stage].rank(), policy_.target);
    }
  }

  void hold_repeated_work_from(int first) {
    // Holding a tensor adds a stage, which this loop then reaches.
    const int known = schedule_.stage_count();
    for (int stage = first; stage < schedule_.stage_count(); ++stage) {
      if (complete_.contains(stage)) continue;
      if (stage >= known) arrange_loops(schedule_, stage, policy_);
      hold_repeated_work(schedule_, stage, policy_.target);
    }
  }

  /// Adds a stage for each pass over the rows of reductions and scans.
  void add_passes() {
    for (const int stage : tiled_) {
      if (!transposed_.contains(stage)) compute_rows_together(schedule_, stage, inside_tiles_);
    }
    while (const std::optional<int> stage = add_next_pass(schedule_, inside_tiles_)) {
      if (policy_.keeps_values) keep_for_later_passes(schedule_, *stage, policy_.target);
      arrange_loops(schedule_, *stage, policy_);
      hold_repeated_work_from(*stage);
    }
  }

  /// A whole scan would take as much scratch memory as its result, or twice that.
  void tile_long_scans() {
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      const Result& result = schedule_[stage].results.front();
      if (!result.is<Result::Scan>()) continue;
      const sym::Expr bytes = result.layout.scratch_bytes(policy_.target);
      const int64_t length = schedule_.example(
          schedule_.graph()[result.tensor].shape[result.as<Result::Scan>()->axis]);
      const int64_t tile = power_of_two_below(
          std::max<int64_t>(kScanTileBytes * length / schedule_.example(bytes), kShortestScanTile));
      if (length > tile && !schedule_.holds(policy_.target.core_cache_bytes - bytes))
        schedule_.scan_in_tiles(stage, tile);
    }
  }

  void bind_to_vectors() {
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      const std::vector<Axis>& axes = schedule_[stage].axes;
      if (axes.empty() || axes.back().binding != Binding::Serial) continue;
      if (policy_.has_windows && schedule_[stage].combines() && !schedule_.hosts_stages(stage)) {
        bind_window_loops(schedule_, stage, policy_);
        complete_.insert(stage);
        continue;
      }
      merge_contiguous_loops(schedule_, stage);
      if (policy_.nests_stages && policy_.tiles && !policy_.is_small)
        spread_values_of_groups(schedule_, stage, policy_.target);
      sum_in_chunks(schedule_, stage);
      bind_inner_loops(schedule_, stage, policy_);
    }
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      if (!complete_.contains(stage)) partition_at_pieces(schedule_, stage);
    }
  }

  void bind_outer_loops() {
    // Prefetching what is in cache only costs time.
    const std::optional<int64_t> bytes = bytes_moved(schedule_).as_constant();
    const bool prefetches = policy_.prefetches && (!bytes || *bytes > kMostCachedBytes);
    const bool streams = policy_.streams && policy_.target.has_streaming_stores;
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      if (!schedule_[stage].anchor) bind_threads(schedule_, stage);
      if (prefetches) prefetch_large_inputs(schedule_, stage);
      if (streams && !schedule_[stage].fills_scratch()) stream_long_runs(schedule_, stage);
    }
  }

  /// The stages whose inner loops the general steps leave alone.
  std::set<int> complete_;
};

}  // namespace

void schedule_for_cpu(Schedule& schedule, const Policy& policy) {
  if (policy.is_chain) {
    schedule_cpu_chain(schedule, policy);
  } else if (policy.is_gemm) {
    schedule_cpu_gemm(schedule, policy);
  } else {
    CpuSteps(schedule, policy).run();
  }
}

}  // namespace frit::schedule
