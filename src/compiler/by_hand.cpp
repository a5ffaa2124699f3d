#include "compiler/by_hand.h"

#include "plan/planner.h"
#include "schedule/ir/schedule.h"
#include "support/fail.h"

namespace frit::compiler {

void require_one_kernel(const segment::Segmentation& segmentation) {
  for (const segment::Piece& piece : segmentation.pieces) {
    if (piece.node)
      fail("schedule: a schedule by hand is for one kernel, with no loop or collective");
  }
  if (segmentation.pieces.size() <= 1) return;
  fail("schedule: a schedule by hand is for one kernel, but the fusion needs {}: {}",
       segmentation.pieces.size(),
       segmentation.cuts.empty() ? "its outputs must be written one after another"
                                 : segmentation.cuts.front().reason);
}

int replay_on(const segment::Piece& piece, const Prepared& prepared,
              const schedule::Commands& commands, const Target& target,
              schedule::Schedule& schedule) {
  std::vector<graph::Value> images = prepared.storage.images;
  for (graph::Value& image : images) {
    const auto found = piece.images.find(image);
    image = found != piece.images.end() ? found->second : graph::Value{};
  }
  return schedule::replay(commands, images, target, schedule);
}

Preview preview(const graph::Graph& definition, const std::vector<int64_t>& parameters,
                const Variant& variant, const schedule::Commands& commands) {
  const Options options = Options::from_environment();
  const Target& target = variant.target();
  const std::vector<bool> has_varied(definition.symbol_count());
  sym::Assumptions assumptions(parameters);
  const Prepared prepared = prepare(definition,
                                    {.parameters = parameters,
                                     .has_varied = has_varied,
                                     .variant = variant,
                                     .commands = &commands},
                                    assumptions, options);

  plan::Planner planner(prepared.storage, prepared.frame, assumptions);
  const segment::Segmentation segmentation =
      segment::cut_into_kernels({prepared.storage.graph, assumptions, target}, prepared.storage,
                                planner.views(), variant.inputs_overlap);
  require_one_kernel(segmentation);
  if (segmentation.pieces.empty()) fail("schedule: the outputs are empty, so there is no kernel");

  const segment::Piece& piece = segmentation.pieces.front();
  const schedule::Segment segment = planner.begin_kernel(piece);
  schedule::Schedule schedule(segment, assumptions);
  const int stage_count = replay_on(piece, prepared, commands, target, schedule);

  Preview result{.nests = to_string(schedule)};
  for (int stage = 0; stage < stage_count; ++stage) {
    std::vector<std::string>& loops = result.loops.emplace_back();
    for (const schedule::Axis& axis : schedule[stage].axes) {
      loops.push_back(strformat("{}", axis.variable));
    }
  }
  return result;
}

}  // namespace frit::compiler
