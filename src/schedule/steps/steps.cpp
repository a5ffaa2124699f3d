#include "schedule/steps/steps.h"

#include "schedule/steps/cancel_reshapes.h"
#include "schedule/steps/loop_order.h"
#include "schedule/steps/partition.h"

namespace frit::schedule {

void arrange_loops(Schedule& schedule, int stage, const Config& config) {
  if (config.cancels_reshapes) cancel_reshapes(schedule, {stage, 0});
  if (config.reorders) follow_largest_tensors(schedule, stage);
}

void Steps::cut_wide_cats() {
  for (int stage = schedule_.stage_count() - 1; stage >= 0; --stage) {
    for (const int part : cut_wide_cat(schedule_, stage)) parts_of_cats_.insert(part);
  }
}

void Steps::tile_transposes() {
  for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
    if (tiled_.contains(stage) || !has_transpose(schedule_, stage)) continue;
    inside_tiles_.insert(tile_transpose(schedule_, stage, policy_.target));
    tiled_.insert(stage);
    transposed_.insert(stage);
  }
}

void Steps::copy_transposed_tiles(const BindCopy& bind) {
  for (const int stage : transposed_) {
    const int depth = schedule_[stage].rank() - 2;
    if (depth < 0 || !inside_tiles_.contains(schedule_[stage].axes[depth].variable)) continue;
    transpose_in_scratch(schedule_, {stage, depth}, policy_.target, bind);
  }
}

}  // namespace frit::schedule
