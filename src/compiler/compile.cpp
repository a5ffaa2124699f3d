#include "compiler/compile.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>

#include "compiler/by_hand.h"
#include "compiler/kernel_cache.h"
#include "compiler/plan_cache.h"
#include "compiler/sorts.h"
#include "graph/passes/rebuild.h"
#include "graph/passes/specialize.h"
#include "kernel/cpu/lower.h"
#include "kernel/gpu/lower.h"
#include "plan/reshaped_outputs.h"
#include "schedule/cpu/scheduler.h"
#include "schedule/gpu/scheduler.h"
#include "schedule/ir/access.h"
#include "schedule/scheduler.h"
#include "segment/chains/chains.h"
#include "segment/cuts/segmenter.h"
#include "segment/cuts/steps_of_loops.h"
#include "segment/gpu/reductions.h"
#include "segment/layouts/layouts.h"
#include "segment/reductions/planner.h"
#include "segment/sorts/sorts.h"
#include "segment/storage/checks.h"
#include "support/os/float_environment.h"
#include "support/os/stopwatch.h"
#include "support/text.h"

namespace frit::compiler {
namespace {

/// A virtual machine reports the whole socket's cache, of which it gets a part.
constexpr int64_t kMostCacheReliedOn = int64_t{32} << 20;

std::atomic<double> compile_seconds = 0;

/// The passes that each kind of target has its own of.
struct TargetPasses {
  decltype(&segment::plan_reductions) plan_reductions;
  decltype(&schedule::schedule_for_cpu) apply_config;
  decltype(&kernel::lower_for_cpu) lower;
};

TargetPasses passes_for(const Target& target) {
  if (target.gpu)
    return {segment::plan_gpu_reductions, schedule::schedule_for_gpu, kernel::lower_for_gpu};
  return {segment::plan_reductions, schedule::schedule_for_cpu, kernel::lower_for_cpu};
}

/// Runs one step of the pipeline, and dumps what it made with the time that it took.
template <typename Step>
auto logged(const Options& options, Dump what, std::string_view name, Step step) {
  const Stopwatch stopwatch;
  auto result = step();
  options.dump(what, [&] {
    const double milliseconds = 1e3 * stopwatch.seconds();
    return strformat("{}({}: {:.2f} ms)", to_string(result), name, milliseconds);
  });
  return result;
}

runtime::SymbolicLaunch launch_of(const kernel::Kernel& kernel, const schedule::Schedule& schedule,
                                  int64_t cache_bytes) {
  runtime::SymbolicLaunch launch{.integers = kernel.integers,
                                 .scratch_bytes = kernel.scratch_bytes,
                                 .bytes_moved = bytes_moved(schedule),
                                 .cache_bytes = cache_bytes};
  for (const kernel::Nest& nest : kernel.nests)
    launch.grids.push_back({nest.grid, nest.work, nest.shared_bytes});
  return launch;
}

/// Has a GPU's kernel follow the starts that `step` holds in memory. A CPU's is given the
/// addresses.
void add_held_starts(kernel::Kernel& kernel, const runtime::Step& step) {
  for (const runtime::HeldStart& held : step.held_starts) {
    const auto last = static_cast<int>(kernel.integers.size());
    kernel.integers.insert(kernel.integers.end(), {held.shift.last, held.shift.stride});
    kernel.shifts.push_back(
        {held.operand, held.shift.start, held.dtype, last, last + 1, held.clamps});
  }
}

/// The graph passes between specialising and cutting, in order.
Prepared run_passes(const graph::Rewritten& source, plan::Frame frame, const Example& example,
                    sym::Assumptions& assumptions, const Options& options) {
  const Target& target = example.variant.target();
  const bool is_automatic = example.commands == nullptr;
  const auto run = [&](std::string_view name, const graph::Rewritten& before, auto pass) {
    example.poll();
    auto after = logged(options, Dump::Passes, name,
                        [&] { return pass(segment::Example{before.graph, assumptions, target}); });
    after.follow(before);
    return after;
  };

  const graph::Rewritten sorted = run("sorts", source, [&](const segment::Example& input) {
    return segment::store_sort_operands(
        input, options.top_k_bytes().value_or(target.tuning.top_k_chunk_bytes));
  });
  const graph::Rewritten checked = run("checks", sorted, [&](const segment::Example& input) {
    return segment::place_checks(input, frame.temporaries);
  });
  const graph::Rewritten stepped = run("loop steps", checked, [&](const segment::Example& input) {
    return is_automatic ? segment::address_steps_of_loops(input)
                        : graph::Rewritten::unchanged(input.graph);
  });
  const graph::Rewritten laid_out = run("layouts", stepped, [&](const segment::Example& input) {
    return is_automatic ? segment::lay_out_operands(input, frame.strides)
                        : graph::Rewritten::unchanged(input.graph);
  });
  const graph::Rewritten chained = run("chains", laid_out, [&](const segment::Example& input) {
    return is_automatic && options.enables(Feature::Chain)
               ? segment::form_chains(input)
               : graph::Rewritten::unchanged(input.graph);
  });
  const graph::Rewritten split = run("reductions", chained, [&](const segment::Example& input) {
    return passes_for(target).plan_reductions(input, frame.strides, is_automatic);
  });
  plan::ReshapedOutputs reshaped = run("last reshapes", split, [&](const segment::Example& input) {
    return is_automatic ? plan::defer_last_reshapes(input.graph, assumptions)
                        : plan::ReshapedOutputs{graph::Rewritten::unchanged(input.graph)};
  });
  segment::Storage storage = run("storage", reshaped, [&](const segment::Example& input) {
    return segment::plan_storage(input, frame.strides,
                                 {.inputs_overlap = frame.inputs_overlap,
                                  .writes_inputs = is_automatic,
                                  .fuses_slices = options.enables(Feature::SliceFusion)});
  });
  return {.storage = std::move(storage),
          .frame = std::move(frame),
          .output_shapes = std::move(reshaped.shapes)};
}

/// Gives each kernel step its code. There is one for each, in order.
void link(std::span<const std::shared_ptr<const backend::Code>> codes, Compiled& compiled) {
  auto code = codes.begin();
  for (size_t step = 0; step < compiled.plan.steps.size(); ++step) {
    auto* kernel = std::get_if<runtime::KernelStep>(&compiled.plan.steps[step].action);
    if (kernel == nullptr) continue;
    kernel->kernel = {*code, (*code)->kernel()};
    std::get<Description::Kernel>(compiled.description.steps[step]).code = *code++;
  }
}

/// Compiles the steps of one call's plan, and of the bodies within it.
class StepCompiler {
 public:
  /// It adds to `kernels`, unless an earlier process has planned them all.
  StepCompiler(const Example& example, sym::Assumptions& assumptions, const Options& options,
               PlannedKernels& kernels)
      : example_(example),
        target_(example.variant.target()),
        assumptions_(assumptions),
        options_(options),
        kernels_(kernels) {}

  /// `prepared` is from `source`, which is the definition, or else the body of its node `loop`.
  Compiled compile(const graph::Graph& source, const Prepared& prepared,
                   std::optional<graph::Value> loop = std::nullopt) {
    const graph::Graph& graph = prepared.storage.graph;
    example_.poll();
    plan::Planner planner(prepared.storage, prepared.frame, assumptions_);
    const segment::Segmentation segmentation = logged(options_, Dump::Segments, "segment", [&] {
      return segment::cut_into_kernels({graph, assumptions_, target_}, prepared.storage,
                                       planner.views(), prepared.frame.inputs_overlap);
    });
    if (example_.commands != nullptr) require_one_kernel(segmentation);

    Description description{target_.name};
    KernelBatch kernels(*example_.variant.backend, example_.purpose, options_);
    for (const segment::Piece& piece : segmentation.pieces) {
      example_.poll();
      if (!piece.node || graph[*piece.node].is<graph::Sort>()) {
        Description::Kernel kernel = piece.node
                                         ? add_sort(piece, source, prepared, planner, kernels)
                                         : add_kernel(piece, source, prepared, planner, kernels);
        if (loop) kernel.outline.attribute_to(*loop);
        description.steps.emplace_back(std::move(kernel));
      } else if (const auto* inner = graph[*piece.node].as<graph::Loop>()) {
        const Prepared body =
            run_passes(graph::Rewritten::unchanged(*inner->body), planner.begin_loop(piece),
                       example_, assumptions_, options_);
        Compiled compiled =
            compile(*inner->body, body, loop.value_or(prepared.storage.origins[piece.node->id]));
        planner.end_loop(std::move(compiled.plan));
        description.steps.emplace_back(Description::Body{
            std::make_shared<const Description>(std::move(compiled.description))});
      } else {
        planner.add_collective(piece);
        description.steps.emplace_back(Description::Collective::of(graph, *piece.node, target_));
      }
    }
    for (const segment::Cut& cut : segmentation.cuts) {
      description.cuts.push_back({planner.tensor_holding(cut.value), cut.reason});
    }
    Compiled compiled{std::move(planner).finish(prepared.output_shapes), std::move(description)};
    link(std::move(kernels).compile(example_.disk, example_.poll), compiled);
    return compiled;
  }

 private:
  Description::Kernel add_sort(const segment::Piece& piece, const graph::Graph& source,
                               const Prepared& prepared, plan::Planner& planner,
                               KernelBatch& batch) {
    const graph::Value sort = piece.node.value();
    const PlannedKernel planned =
        plan_sort_kernel(prepared.storage.graph, sort, source, prepared.storage.origins[sort.id],
                         *example_.variant.backend);
    const std::string& label = planned.description.outline.label;
    batch.add(planned, label);
    planner.add_sort(piece, {.launch = planned.launch, .number = kernel_count_++, .label = label});
    return planned.description;
  }

  Description::Kernel add_kernel(const segment::Piece& piece, const graph::Graph& source,
                                 const Prepared& prepared, plan::Planner& planner,
                                 KernelBatch& batch) {
    schedule::Segment segment = planner.begin_kernel(piece);
    const int number = scheduled_count_++;
    if (number < std::ssize(kernels_.uses)) {
      assumptions_.require(kernels_.distinct[kernels_.uses[number]].guards);
    } else if (!target_.shares_host_memory && !planner.step().held_starts.empty()) {
      // Which operands such a start shifts is no part of the segment, so no step shares the kernel.
      kernels_.uses.push_back(plan_kernel(segment, piece, prepared, &planner.step()));
    } else {
      const auto [place, is_new] = planned_.try_emplace(std::move(segment));
      if (is_new) place->second = plan_kernel(place->first, piece, prepared, nullptr);
      kernels_.uses.push_back(place->second);
    }

    const PlannedKernel& planned = kernels_.distinct[kernels_.uses[number]];
    Description::Kernel kernel = planned.description;
    kernel.copies = copies_in(piece, prepared.storage);
    kernel.outline = Outline::of(piece, kernel.scheduler, source, prepared.storage.origins);
    batch.add(planned, kernel.outline.label);
    planner.end_kernel(
        planned.output_strides,
        {.launch = planned.launch, .number = kernel_count_++, .label = kernel.outline.label});
    return kernel;
  }

  /// Schedules and lowers a segment, and gives its position among the distinct kernels.
  size_t plan_kernel(const schedule::Segment& segment, const segment::Piece& piece,
                     const Prepared& prepared, const runtime::Step* with_held_starts) {
    const sym::Guards before = assumptions_.guards();
    const auto scheduled = make_schedule(segment, piece, prepared);
    const schedule::Schedule& schedule = scheduled.first;
    kernel::Lowered lowered =
        logged(options_, Dump::Kernel, "lower", [&] { return passes_.lower(schedule, target_); });
    if (with_held_starts != nullptr) add_held_starts(lowered.kernel, *with_held_starts);
    // Not in the list below: if an initialiser threw, GCC 12 would destroy `description` twice.
    backend::Source source = example_.variant.backend->generate(lowered.kernel);
    sym::Guards guards = assumptions_.guards().beyond(before);
    kernels_.distinct.push_back({.output_strides = plan::chosen_strides(schedule),
                                 .launch = launch_of(lowered.kernel, schedule, cache_bytes_),
                                 .description = {std::string(scheduled.second), loops_of(schedule),
                                                 std::move(lowered.accesses)},
                                 .source = std::move(source),
                                 .input_slots = lowered.kernel.input_slots,
                                 .tensor_slots = lowered.kernel.tensor_slots,
                                 .guards = std::move(guards)});
    return kernels_.distinct.size() - 1;
  }

  /// With the name of its scheduler.
  std::pair<schedule::Schedule, std::string_view> make_schedule(const schedule::Segment& segment,
                                                                const segment::Piece& piece,
                                                                const Prepared& prepared) {
    std::string_view scheduler = "by hand";
    schedule::Schedule schedule = logged(options_, Dump::Schedule, "schedule", [&] {
      schedule::Schedule result(segment, assumptions_);
      if (example_.commands != nullptr) {
        replay_on(piece, prepared, *example_.commands, target_, result);
      } else {
        const schedule::Config config = schedule::pick_config(result, options_, prepared.is_small);
        scheduler = config.name;
        passes_.apply_config(result, {config, target_});
      }
      return result;
    });
    return {std::move(schedule), scheduler};
  }

  const Example& example_;
  const Target& target_;
  const TargetPasses passes_ = passes_for(target_);
  sym::Assumptions& assumptions_;
  const Options& options_;
  const int64_t cache_bytes_ =
      options_.stream_bytes().value_or(std::min(target_.shared_cache_bytes, kMostCacheReliedOn));
  PlannedKernels& kernels_;
  /// The layers of a model have equal segments, and share their kernels.
  std::map<schedule::Segment, size_t, schedule::ByComputation> planned_;
  int kernel_count_ = 0;
  /// All but the sorts, which take no planning.
  int scheduled_count_ = 0;
};

/// Empty if the plan is not to be kept on disk. Only a CPU's are, which ignore alignments.
std::string plan_key(const Example& example, const Options& options) {
  const std::string machine = example.variant.backend->fingerprint();
  if (example.graph_key.empty() || machine.empty() || options.dumps_anything()) return {};
  const auto listed = [](const auto& numbers) { return bracketed(numbers); };
  return strformat("plan {} {} {} {} {} {} {}", machine, options.fingerprint(),
                   example.variant.inputs_overlap, listed(example.parameters),
                   join(example.has_varied, "", [](bool has) { return has ? 1 : 0; }),
                   join(example.peers, "", listed), example.graph_key);
}

}  // namespace

Prepared prepare(const graph::Graph& definition, const Example& example,
                 sym::Assumptions& assumptions, const Options& options) {
  // A schedule by hand names loops by position, so no size may add or remove one.
  const bool is_automatic = example.commands == nullptr;
  const graph::Graph concrete = graph::with_constant_shapes(definition, example.parameters);
  const bool is_small = is_automatic && has_only_small_tensors(concrete);
  if (is_automatic && !is_small) {
    pin_short_extents(definition, example.arguments, example.has_varied, assumptions);
  }

  example.poll();
  const graph::Rewritten specialized = logged(options, Dump::Graph, "specialise", [&] {
    return graph::specialize(definition, assumptions);
  });
  if (is_small) assume_small(specialized.graph, assumptions);
  plan::Frame frame{assume_strides(specialized.graph, definition.symbol_count(), assumptions),
                    example.variant.alignments, example.variant.inputs_overlap};
  Prepared prepared = run_passes(specialized, std::move(frame), example, assumptions, options);
  prepared.is_small = is_small;
  return prepared;
}

Compiled compile(const graph::Graph& definition, const Example& example, const Options& options) {
  const Stopwatch stopwatch;
  const DefaultFloatEnvironment exact;
  sym::Assumptions assumptions(example.parameters, example.peers);
  const Prepared prepared = prepare(definition, example, assumptions, options);
  const std::string key = plan_key(example, options);
  const std::optional<PlannedKernels> stored =
      key.empty() ? std::nullopt : find_planned(example.disk, key, *example.variant.backend);
  PlannedKernels kernels = stored.value_or(PlannedKernels());
  Compiled compiled =
      StepCompiler(example, assumptions, options, kernels).compile(definition, prepared);
  if (!key.empty() && !stored) store_planned(example.disk, key, kernels);
  compiled.plan.guards = assumptions.guards();
  compiled.description.compile_seconds = stopwatch.seconds();
  compile_seconds += compiled.description.compile_seconds;
  return compiled;
}

double total_compile_seconds() { return compile_seconds; }

}  // namespace frit::compiler
