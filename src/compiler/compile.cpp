#include "compiler/compile.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "compiler/call.h"
#include "compiler/kernel_cache.h"
#include "graph/rebuild.h"
#include "graph/specialize.h"
#include "kernel/lower.h"
#include "plan/planner.h"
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
  for (const kernel::Nest& nest : kernel.nests) launch.grids.push_back({nest.grid, nest.work});
  return launch;
}

}  // namespace

Compiled compile(const graph::Graph& definition, const Example& example,
                 const cpu::Machine& machine, const Options& options) {
  const Stopwatch stopwatch;
  sym::Assumptions assumptions(example.parameters);
  const graph::Graph concrete = graph::with_constant_shapes(definition, example.parameters);
  const bool is_small = has_only_small_tensors(concrete);
  if (!is_small) pin_short_extents(definition, example.arguments, example.has_varied, assumptions);

  const graph::Graph specialized = logged(options, Dump::Graph, [&] {
                                     return graph::specialize(definition, assumptions);
                                   }).graph;
  if (is_small) assume_small(specialized, assumptions);
  const std::vector<graph::Shape> strides =
      assume_strides(specialized, definition.symbol_count(), assumptions);
  const graph::Graph planned =
      segment::plan_reductions({specialized, assumptions}, strides, true).graph;
  const graph::Graph graph = segment::buffer_updates(planned, example.inputs_overlap).graph;

  plan::Planner planner(graph, strides, assumptions);
  const segment::Segmentation segmentation = logged(options, Dump::Segments, [&] {
    return segment::cut_into_kernels({graph, assumptions}, planner.views(), example.inputs_overlap);
  });
  const int64_t cache_bytes = options.stream_bytes().value_or(
      std::min(machine.target.shared_cache_bytes, kMostCacheReliedOn));
  Description description{machine.target.name};
  for (const segment::Piece& piece : segmentation.pieces) {
    const schedule::Segment segment = planner.segment_for(piece);
    std::string_view scheduler;
    const schedule::Schedule schedule = logged(options, Dump::Schedule, [&] {
      schedule::Schedule result(segment, assumptions);
      scheduler = schedule::apply_scheduler(result, {machine.target, options, is_small}).name;
      return result;
    });
    const kernel::Lowered lowered =
        logged(options, Dump::Kernel, [&] { return kernel::lower(schedule, machine.target); });
    const std::shared_ptr<const Code> code =
        logged(options, Dump::Source, [&] { return code_for(lowered.kernel, machine); });

    planner.add_step(piece, schedule, {code, code->kernel.get()},
                     launch_of(lowered.kernel, schedule, cache_bytes));
    description.add_kernel(scheduler, schedule, lowered.accesses, code);
  }
  for (const segment::Cut& cut : segmentation.cuts) {
    description.cuts.push_back({planner.tensor_holding(cut.value), cut.reason});
  }
  description.compile_seconds = stopwatch.seconds();
  compile_seconds += description.compile_seconds;
  return {std::move(planner).finish(assumptions.guards()), std::move(description)};
}

double total_compile_seconds() { return compile_seconds; }

}  // namespace frit::compiler
