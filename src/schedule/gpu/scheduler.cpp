#include "schedule/gpu/scheduler.h"

#include <algorithm>

#include "schedule/gpu/binding.h"
#include "schedule/gpu/chain.h"
#include "schedule/gpu/gemm.h"
#include "schedule/gpu/rows.h"
#include "schedule/gpu/teams.h"
#include "schedule/steps/loop_order.h"
#include "schedule/steps/rows.h"
#include "schedule/steps/sharing.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

constexpr int64_t kLongestColumnRun = 32;

/// Rows that are not neighbours are better left to other teams. Across those that interleave, a
/// block reads whole lines. Its other threads go down the columns, and each adds as long a run as
/// leaves the GPU enough threads.
RowTile gpu_row_tile(const Schedule& schedule, const RowLoops& rows, const Gpu& gpu) {
  if (!rows.interleaved_bytes) return {};
  const graph::Node& node = schedule.graph()[rows.reduction];
  if (node.is<graph::Scan>()) return {.rows = usual_block(gpu), .must_interleave = true};
  const int64_t elements = schedule.example(sym::product(node.shape)) * rows.example_length;
  const int lanes = kWidestAccessBytes / *rows.interleaved_bytes;
  const int64_t run = std::clamp<int64_t>(elements / lanes / threads_to_fill(gpu),
                                          kShortestColumnRun, kLongestColumnRun);
  const auto down = power_of_two_below(std::max<int64_t>(rows.example_length / run, 1));
  return {.rows = std::max(usual_block(gpu) / down, kThreadsAcrossLine) * lanes,
          .must_interleave = true};
}

class GpuSteps : Steps {
 public:
  using Steps::Steps;

  void run() {
    if (policy_.cuts_wide_cats) cut_wide_cats();
    if (policy_.has_rows) tile_rows();
    if (policy_.tiles && policy_.tiles_transposes) tile_transposes();
    if (policy_.has_rows)
      share_outer_loops(schedule_, policy_.target, inside_tiles_, parts_of_cats_);
    copy_transposed_tiles(bind_copy_to_shared);
    if (policy_.has_rows) add_passes();
    for (int stage = 0; stage < schedule_.stage_count(); ++stage)
      merge_contiguous_loops(schedule_, stage);
    for (int root = 0; root < schedule_.stage_count(); ++root) {
      if (!schedule_[root].anchor) bind_to_gpu(schedule_, root, policy_);
    }
  }

 private:
  void tile_rows() {
    // Blocks are matched before tiles divide them, and tiles afterwards.
    match_tiles(schedule_);
    tiled_ = nest_rows_in_column_sums(schedule_, gpu_, inside_tiles_);
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      if (tiled_.contains(stage)) continue;
      const std::optional<RowLoops> rows = find_row_loops(schedule_, stage);
      if (!rows) continue;
      put_rows_outermost(schedule_, stage, rows->loops, gpu_row_tile(schedule_, *rows, gpu_),
                         inside_tiles_);
      tiled_.insert(stage);
    }
    match_tiles(schedule_);
  }

  /// Adds the passes over rows, and the stages that hold the rows which several of them read.
  void add_passes() {
    while (const std::optional<int> stage = add_next_pass(schedule_, inside_tiles_)) {
      arrange_loops(schedule_, *stage, policy_);
      sum_columns_along_rows(schedule_, *stage, gpu_);
    }
    const int known = schedule_.stage_count();
    hold_rows(schedule_, policy_.target);
    for (int stage = known; stage < schedule_.stage_count(); ++stage)
      arrange_loops(schedule_, stage, policy_);
  }

  const Gpu& gpu_ = policy_.target.gpu.value();
};

}  // namespace

void schedule_for_gpu(Schedule& schedule, const Policy& policy) {
  if (policy.is_chain) {
    schedule_gpu_chain(schedule, policy);
  } else if (policy.is_gemm) {
    schedule_gpu_gemm(schedule, policy);
  } else {
    GpuSteps(schedule, policy).run();
  }
}

}  // namespace frit::schedule
