#include "schedule/steps.h"

#include "schedule/cpu/inner_loops.h"
#include "schedule/cpu/legs.h"
#include "schedule/cpu/matmul.h"
#include "schedule/cpu/streams.h"
#include "schedule/cpu/threading.h"
#include "schedule/gpu/binding.h"
#include "schedule/gpu/products.h"
#include "schedule/gpu/rows.h"
#include "schedule/ir/access.h"
#include "schedule/steps/cancel_reshapes.h"
#include "schedule/steps/loop_order.h"
#include "schedule/steps/partition.h"
#include "schedule/steps/reuse.h"
#include "schedule/steps/rows.h"
#include "schedule/steps/sharing.h"
#include "schedule/steps/transposes.h"

namespace frit::schedule {
namespace {

/// What stays in the caches of a few cores from call to call.
constexpr int64_t kMostCachedBytes = int64_t{8} << 20;

}  // namespace

void Steps::arrange_loops(int stage) {
  if (enables(Feature::CancelReshape)) cancel_reshapes(schedule_, stage);
  if (enables(Feature::Reorder)) follow_largest_tensors(schedule_, stage);
}

void Steps::arrange_loops() {
  if (!schedule_.product_index().empty()) return;
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) arrange_loops(stage);
}

void Steps::cut_wide_cats() {
  for (int stage = schedule_.stage_count() - 1; stage >= 0; --stage) {
    for (const int part : cut_wide_cat(schedule_, stage)) parts_of_cats_.insert(part);
  }
}

void Steps::multiply() {
  (policy_.target.gpu ? multiply_on_gpu : multiply_on_cpu)(schedule_, policy_);
}

void Steps::tile_rows() {
  // Blocks are matched before tiles divide them, and tiles afterwards.
  match_tiles(schedule_);
  if (policy_.target.gpu) {
    tiled_ = nest_rows_in_column_sums(schedule_, *policy_.target.gpu, inside_tiles_);
  }
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    if (tiled_.contains(stage)) continue;
    const std::optional<int> rows =
        put_rows_outermost(schedule_, stage, policy_.target, inside_tiles_);
    if (!rows) continue;
    tiled_.insert(stage);
    if (enables(Feature::Tile) && !policy_.is_small && !policy_.target.gpu)
      tile_for_reuse(schedule_, stage, *rows, policy_.target);
  }
  match_tiles(schedule_);
}

void Steps::tile_transposes() {
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    if (enables(Feature::Tile) && !tiled_.contains(stage) && has_transpose(schedule_, stage)) {
      tile_transpose(schedule_, stage, policy_.target, inside_tiles_);
      tiled_.insert(stage);
      transposed_.insert(stage);
    }
  }
}

void Steps::tile_streams() {
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    if (enables(Feature::Tile) && !policy_.is_small && !tiled_.contains(stage)) {
      tile_for_whole_lines(schedule_, stage);
      tile_for_reuse(schedule_, stage, schedule_[stage].rank(), policy_.target);
    }
  }
}

void Steps::hold_repeated_work_from(int first) {
  // Holding a tensor adds a stage, which gets its turn.
  const int known = schedule_.stage_count();
  for (int stage = first; stage < schedule_.stage_count(); ++stage) {
    if (stage >= known) arrange_loops(stage);
    hold_repeated_work(schedule_, stage, policy_.target);
  }
}

void Steps::share_loops() {
  share_outer_loops(schedule_, policy_.target, inside_tiles_, parts_of_cats_);
}

void Steps::share_and_hold() {
  share_loops();
  hold_repeated_work_from(0);
  turn_tiles();
}

void Steps::turn_tiles() {
  for (const int stage : transposed_) {
    turn_tiles_in_scratch(schedule_, stage, policy_.target, inside_tiles_,
                          enables(Feature::Vectorize));
  }
}

void Steps::add_passes(bool keep_values) {
  for (const int stage : tiled_) {
    if (!transposed_.contains(stage)) compute_rows_together(schedule_, stage, inside_tiles_);
  }
  while (const std::optional<int> stage = add_next_pass(schedule_, inside_tiles_)) {
    if (keep_values) keep_for_later_passes(schedule_, *stage, policy_.target);
    arrange_loops(*stage);
    hold_repeated_work_from(*stage);
  }
}

void Steps::bind_loops() {
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    const std::vector<Axis>& axes = schedule_[stage].axes;
    if (axes.empty() || axes.back().binding != Binding::Serial) continue;
    merge_contiguous_loops(schedule_, stage);
    sum_in_legs(schedule_, stage);
    bind_inner_loops(schedule_, stage, policy_.target, enables(Feature::Vectorize));
  }
  for (int stage = 0; stage < schedule_.stage_count(); ++stage)
    partition_at_pieces(schedule_, stage);
  if (policy_.is_small) return;

  // Prefetching what is in cache only costs time.
  const std::optional<int64_t> bytes = bytes_moved(schedule_).as_constant();
  const bool prefetches = enables(Feature::Prefetch) && (!bytes || *bytes > kMostCachedBytes);
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    if (!schedule_[stage].anchor) bind_threads(schedule_, stage);
    if (prefetches) prefetch_large_inputs(schedule_, stage);
    if (enables(Feature::Stream) && policy_.target.has_streaming_stores &&
        !schedule_[stage].fills_scratch()) {
      stream_long_runs(schedule_, stage);
    }
  }
}

void Steps::add_team_passes() {
  while (const std::optional<int> stage = add_next_pass(schedule_, inside_tiles_)) {
    arrange_loops(*stage);
    sum_columns_along_rows(schedule_, *stage, policy_.target.gpu.value());
  }
  const int known = schedule_.stage_count();
  hold_rows(schedule_, policy_.target);
  for (int stage = known; stage < schedule_.stage_count(); ++stage) arrange_loops(stage);
}

void Steps::bind_teams() {
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    merge_contiguous_loops(schedule_, stage);
  }
  for (int root = 0; root < schedule_.stage_count(); ++root) {
    if (!schedule_[root].anchor) bind_to_gpu(schedule_, root, policy_);
  }
}

}  // namespace frit::schedule
