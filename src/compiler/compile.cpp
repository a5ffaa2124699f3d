#include "compiler/compile.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "compiler/by_hand.h"
#include "compiler/call.h"
#include "compiler/kernel_cache.h"
#include "graph/rebuild.h"
#include "graph/specialize.h"
#include "kernel/lower.h"
#include "plan/planner.h"
#include "plan/reshaped_outputs.h"
#include "schedule/access.h"
#include "schedule/scheduler.h"
#include "segment/reductions.h"
#include "segment/segmenter.h"
#include "segment/updates.h"
#include "support/stopwatch.h"
#include "support/text.h"

namespace frit::compiler {
namespace {

/// A virtual machine reports the whole socket's cache, of which it gets a part.
constexpr int64_t kMostCacheReliedOn = int64_t{32} << 20;

std::atomic<double> compile_seconds = 0;

/// Runs one step of the pipeline, and dumps what it made with the time that it took.
template <typename Step>
auto logged(const Options& options, Dump what, Step step) {
  const Stopwatch stopwatch;
  auto result = step();
  options.dump(what, [&] {
    const double milliseconds = 1e3 * stopwatch.seconds();
    return strformat("{}({:.2f} ms)", result, milliseconds);
  });
  return result;
}

runtime::SymbolicLaunch launch_of(const kernel::Kernel& kernel, const schedule::Schedule& schedule,
                                  int64_t cache_bytes) {
  runtime::SymbolicLaunch launch{
      kernel.integers, {}, kernel.scratch_bytes, bytes_moved(schedule), cache_bytes};
  for (const kernel::Nest& nest : kernel.nests)
    launch.grids.push_back({nest.grid, nest.work, nest.shared_bytes});
  return launch;
}

}  // namespace

Prepared prepare(const graph::Graph& definition, const Example& example,
                 sym::Assumptions& assumptions, const Options& options) {
  const Target& target = example.variant.target();
  // A schedule by hand names loops by position, so no size may add or remove one.
  const bool is_automatic = example.commands == nullptr;
  const graph::Graph concrete = graph::with_constant_shapes(definition, example.parameters);
  const bool is_small = is_automatic && has_only_small_tensors(concrete);
  if (is_automatic && !is_small) {
    pin_short_extents(definition, example.arguments, example.has_varied, assumptions);
  }

  graph::Rewritten specialized =
      logged(options, Dump::Graph, [&] { return graph::specialize(definition, assumptions); });
  if (is_small) assume_small(specialized.graph, assumptions);
  std::vector<graph::Shape> strides =
      assume_strides(specialized.graph, definition.symbol_count(), assumptions);
  const graph::Rewritten planned =
      segment::plan_reductions({specialized.graph, assumptions, target}, strides, is_automatic);
  plan::ReshapedOutputs reshaped = is_automatic
                                       ? plan::defer_last_reshapes(planned.graph, assumptions)
                                       : plan::ReshapedOutputs{planned.graph};
  graph::Rewritten buffered =
      segment::buffer_updates(reshaped.graph, example.variant.inputs_overlap);

  Origins origins = origins_of(planned, origins_of(specialized));
  for (const graph::Value original : reshaped.originals) origins.push_back(origins[original.id]);
  origins = origins_of(buffered, origins);
  for (graph::Value& image : specialized.images) {
    if (image.id >= 0) image = planned.images[image.id];
    if (image.id >= 0) image = buffered.images[image.id];
  }
  return {std::move(buffered.graph),  std::move(specialized.images),
          std::move(strides),         is_small,
          std::move(reshaped.shapes), std::move(origins)};
}

Compiled compile(const graph::Graph& definition, const Example& example, const Options& options) {
  const Stopwatch stopwatch;
  const Variant& variant = example.variant;
  const Target& target = variant.target();
  sym::Assumptions assumptions(example.parameters);
  const Prepared prepared = prepare(definition, example, assumptions, options);
  const graph::Graph& graph = prepared.graph;

  plan::Planner planner(graph, prepared.strides, variant.alignments, variant.inputs_overlap,
                        assumptions);
  const segment::Segmentation segmentation = logged(options, Dump::Segments, [&] {
    return segment::cut_into_kernels({graph, assumptions, target}, planner.views(),
                                     variant.inputs_overlap);
  });
  if (example.commands != nullptr) require_one_kernel(segmentation);
  const int64_t cache_bytes =
      options.stream_bytes().value_or(std::min(target.shared_cache_bytes, kMostCacheReliedOn));
  Description description{target.name};
  for (const segment::Piece& piece : segmentation.pieces) {
    const schedule::Segment segment = planner.segment_for(piece);
    std::string_view scheduler = "by hand";
    const schedule::Schedule schedule = logged(options, Dump::Schedule, [&] {
      schedule::Schedule result(segment, assumptions);
      if (example.commands != nullptr) {
        replay_on(piece, prepared, *example.commands, target, result);
      } else {
        scheduler = schedule::apply_scheduler(result, {target, options, prepared.is_small}).name;
      }
      return result;
    });
    Outline outline = Outline::of(piece, scheduler, definition, prepared.origins);
    const kernel::Lowered lowered =
        logged(options, Dump::Kernel, [&] { return kernel::lower(schedule, target); });
    const std::shared_ptr<const backend::Code> code = logged(options, Dump::Source, [&] {
      return code_for(lowered.kernel, outline.label, *variant.backend, example.purpose);
    });

    planner.add_step(piece, schedule, {code, code->kernel()},
                     launch_of(lowered.kernel, schedule, cache_bytes), outline.label);
    description.add_kernel(scheduler, schedule, lowered.accesses, code, std::move(outline));
  }
  for (const segment::Cut& cut : segmentation.cuts) {
    description.cuts.push_back({planner.tensor_holding(cut.value), cut.reason});
  }
  description.compile_seconds = stopwatch.seconds();
  compile_seconds += description.compile_seconds;
  return {std::move(planner).finish(prepared.output_shapes, assumptions.guards()),
          std::move(description)};
}

double total_compile_seconds() { return compile_seconds; }

}  // namespace frit::compiler
