#include "schedule/cancel_reshapes.h"
#include "schedule/inner_loops.h"
#include "schedule/loop_order.h"
#include "schedule/reuse.h"
#include "schedule/scheduler.h"
#include "schedule/streams.h"
#include "schedule/threading.h"
#include "support/text.h"

namespace frit::schedule {
namespace {

std::optional<std::string> declines(const Segment& segment) {
  for (graph::Value value{0}; value.id < segment.graph.size(); ++value.id) {
    const graph::Node& node = segment.graph[value];
    if (node.is<graph::Slice, graph::Cat>()) return strformat("{} is a {}", value, node.label);
  }
  return std::nullopt;
}

void apply(Schedule& schedule, const Policy& policy) {
  const auto& [target, options, is_small] = policy;
  const int output_stages = schedule.stage_count();
  for (int stage = 0; stage < output_stages; ++stage) {
    if (options.enables(Feature::CancelReshape)) cancel_reshapes(schedule, stage);
    if (options.enables(Feature::Reorder)) follow_largest_tensors(schedule, stage);
    if (options.enables(Feature::Tile) && !is_small) {
      tile_for_whole_lines(schedule, stage);
      tile_for_reuse(schedule, stage, target);
    }
  }
  share_outer_loops(schedule);

  // Holding a tensor adds a stage, which gets its turn.
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (stage >= output_stages && options.enables(Feature::CancelReshape)) {
      cancel_reshapes(schedule, stage);
    }
    hold_repeated_work(schedule, stage, target);
  }
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    merge_contiguous_loops(schedule, stage);
    bind_inner_loops(schedule, stage, target, options.enables(Feature::Vectorize));
  }
  if (is_small) return;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (options.enables(Feature::Prefetch)) prefetch_large_inputs(schedule, stage);
  }
  for (int stage = 0; stage < output_stages; ++stage) {
    if (!schedule[stage].anchor) bind_threads(schedule, stage);
    if (options.enables(Feature::Stream) && target.has_streaming_stores) {
      stream_long_runs(schedule, stage);
    }
  }
}

}  // namespace

const Scheduler kPointwise{"pointwise", declines, apply};

}  // namespace frit::schedule
