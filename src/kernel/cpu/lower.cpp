#include "kernel/cpu/lower.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "kernel/cpu/micro_kernel.h"
#include "kernel/cpu/vector_loop.h"
#include "kernel/lower/results.h"
#include "schedule/steps/partition.h"
#include "symbolic/rewrite.h"

namespace frit::kernel {
namespace {

using schedule::Anchor;
using schedule::Axis;
using schedule::Binding;
using sym::Expr;
using sym::LoopRange;
using sym::Scope;

/// Threads divide a vector loop in units of this many iterations, so that each starts aligned.
constexpr int64_t kVectorLoopGrain = 1024;
/// The addresses and extents of more inputs than this would be hoisted only to be spilled, and
/// keeping them all live through every piece of a cat takes a register allocator quadratic time.
constexpr size_t kMostHoistedInputs = 16;

/// Runs `emit_loop`, for the loop at `place`. If that is the outermost loop across which the stage
/// accumulates in registers, this makes the accumulators before, and stores them after.
void accumulate_across(Context& context, schedule::Anchor place, const sym::Scope& scope,
                       const std::function<void()>& emit_loop) {
  const schedule::Stage& stage = context.schedule[place.stage];
  if (stage.results.empty() || place.depth != accumulation_depth(stage, context.target)) {
    emit_loop();
    return;
  }
  const Body body(context.schedule, place.stage,
                  context.schedule.scope_of_body(place.stage, scope));
  const schedule::Result& first = stage.results.front();
  const Axis widest = std::ranges::max(stage.axes, {}, &Axis::lanes);
  const bool joins_lanes = widest.role != schedule::Role::Parallel;
  const int group =
      joins_lanes && stage.multiplies()
          ? std::min(factors_in_lane(context.target,
                                     context.schedule.graph()[first.element.value].dtype),
                     widest.lanes)
          : 1;
  const bool is_scan = first.is<schedule::Result::Scan>();
  const int lanes = is_scan ? 1 : widest.lanes / group;

  const Accumulators accumulators = start_accumulators(context.builder, body, lanes, joins_lanes);
  if (is_scan && first.as<schedule::Result::Scan>()->resumes)
    resume_scan(context, body, accumulators, stage.axes[place.depth].variable, scope);
  context.accumulators[place.stage] = accumulators;
  emit_loop();
  if (stage.multiplies() && (stage.contract().skips_zeros || stage.contract().word_copies))
    repeat_unless_finite(context, accumulators, emit_loop);
  context.accumulators.erase(place.stage);
  if (is_scan) return;

  const Lanes each = joins_lanes || lanes == 1 ? Lanes{} : Lanes{widest.variable, 0, lanes};
  for (const auto& [k, accumulator] : accumulators)
    store_totals(context, body, {{k, accumulator.total()}}, each, scope);
}

class Lowering {
 public:
  Lowering(const schedule::Schedule& schedule, const Target& target)
      : schedule_(schedule),
        context_(schedule, target),
        next_variable_(schedule.variable_count()) {}

  Lowered run() && {
    Kernel& kernel = context_.kernel;
    for (const schedule::Stage& stage : schedule_.stages()) {
      for (const schedule::Result& result : stage.results) {
        if (!result.layout.window) continue;
        scratch_offsets_[result.layout.buffer.position] = kernel.scratch_bytes;
        kernel.scratch_bytes = kernel.scratch_bytes + result.layout.scratch_bytes(context_.target);
      }
    }
    for (int stage = 0; stage < schedule_.stage_count(); ++stage) {
      if (!schedule_[stage].anchor) kernel.nests.push_back(lower_nest(stage));
    }
    mark_streaming_stores(context_);
    return {std::move(kernel), context_.census.accesses()};
  }

 private:
  Nest lower_nest(int root) {
    Nest nest;
    nest.body = context_.builder.nest([&] {
      Scope scope(schedule_.assumptions());
      for (const Axis& axis : schedule_[root].axes) {
        if (axis.is_threaded) add_share(axis, nest.grid, scope);
      }
      lower_from({root, 0}, scope, 1);
    });
    for (const int stage : schedule_.stages_within({root, 0})) nest.work = nest.work + work(stage);
    return nest;
  }

  Expr work(int stage) const {
    const Scope scope = schedule_.scope_of_body(stage);
    Expr total = 1 + cost(schedule_.trace(stage, scope), schedule_.graph());
    for (const LoopRange& loop : scope.loops()) {
      const auto is_unrolled = [&](const Axis& axis) {
        return axis.variable == loop.variable && axis.binding == Binding::Unroll;
      };
      if (std::ranges::none_of(schedule_[stage].axes, is_unrolled)) {
        total = total * schedule::without_short_tiles(loop.end);
      }
    }
    return total;
  }

  /// The bounds of a thread's share enter the scope as loops, which tells the prover their ranges.
  void add_share(const Axis& axis, std::vector<Expr>& grid, Scope& scope) {
    const int64_t grain = axis.binding == Binding::Vector ? kVectorLoopGrain : 1;
    const Expr units = sym::ceil_div(axis.full_extent(), grain);
    const auto bound = [&](bool is_end) {
      const sym::Symbol symbol{sym::Symbol::Role::Loop, next_variable_++};
      const ShareBound share{static_cast<int>(grid.size()), is_end};
      context_.indices.bind(symbol, context_.builder.add({DType::Int64}, share));
      whole_grid_.set(symbol, is_end ? units : 0);
      return symbol;
    };
    const sym::Symbol begin = bound(false);
    const sym::Symbol end = bound(true);
    scope = scope.with_loop({begin, 0, units}).with_loop({end, begin + Expr(1), units + 1});
    shares_[axis.variable] = {axis.variable, begin * Expr(grain), end * Expr(grain)};
    grid.push_back(units);
  }

  /// Gives the results of a stage their scratch memory. No load from it is hoisted above this.
  void place_scratch(const schedule::Result& result, const Scope& scope) {
    if (!result.layout.window) return;
    const Id offset =
        context_.indices.scalar(scratch_offsets_.at(result.layout.buffer.position), scope);
    context_.place_scratch(result.layout.buffer,
                           context_.builder.append({result.layout.dtype}, Scratch{offset}));
  }

  void start_stage(int stage, const Scope& scope) {
    for (const schedule::Result& result : schedule_[stage].results) {
      if (!schedule_.outlasts_host_loop(stage, result)) place_scratch(result, scope);
    }
    if (!schedule_[stage].spans_host) start_results(context_, stage, scope);
    for (const int guest : schedule_.stages_within({stage, schedule_[stage].rank()})) {
      if (schedule_.spanned_host(guest) != stage) continue;
      for (const schedule::Result& result : schedule_[guest].results) {
        if (schedule_.outlasts_host_loop(guest, result)) place_scratch(result, scope);
      }
      start_results(context_, guest, scope);
    }
  }

  /// Emits all that is inside the loops of `place`.
  void lower_from(Anchor place, const Scope& scope, double entries) {
    where_stage_runs(context_, place, scope, [&] { lower_contents(place, scope, entries); });
  }

  void lower_contents(Anchor place, const Scope& scope, double entries) {
    for (const int stage : schedule_.stages_at(place)) {
      start_stage(stage, scope);
      lower_from({stage, 0}, scope, entries);
    }
    const std::vector<Axis>& axes = schedule_[place.stage].axes;
    if (place.depth == std::ssize(axes) || axes[place.depth].binding == Binding::Unroll) {
      if (!schedule_[place.stage].results.empty()) {
        lower_scalar_body(context_, place.stage, scope, entries);
      }
      return;
    }
    const Axis& axis = axes[place.depth];
    LoopRange range{axis.variable, 0, axis.extent};
    if (axis.is_threaded) {
      range = shares_.at(axis.variable);
      range.end = scope.min(range.end, axis.extent);
    }
    const auto emit = [&] {
      accumulate_across(context_, place, scope, [&] {
        unless_all_padding(context_, place, scope,
                           [&] { lower_pieces(place, range, {}, scope, entries); });
      });
    };
    if (axis.is_partitioned && schedule_.graph().inputs().size() > kMostHoistedInputs) {
      context_.builder.confine(emit);
    } else {
      emit();
    }
  }

  /// Halves `range` at the boundaries of cats until none is left inside it.
  void lower_pieces(Anchor place, const LoopRange& range, schedule::Halving halving,
                    const Scope& scope, double entries) {
    if (scope.proves(range.begin - range.end)) return;
    if (const std::optional<Expr> point =
            halving.choose(schedule::boundaries_in(schedule_, place, scope.with_loop(range)))) {
      lower_pieces(place, {range.variable, range.begin, scope.min(range.end, *point)}, halving,
                   scope, entries);
      lower_pieces(place, {range.variable, scope.max(range.begin, *point), range.end}, halving,
                   scope, entries);
      return;
    }
    const auto emit = [&] { lower_loop(place, range, scope, entries); };
    const Expr spare_iterations = range.end - range.begin - 1;
    if (scope.proves(spare_iterations)) {
      emit();
    } else {
      context_.builder.branch(context_.indices.test(spare_iterations, {}, scope), emit);
    }
  }

  /// `offset`, where the loops inside the one at `place` start.
  Expr in_first_iterations(const Expr& offset, Anchor place) const {
    sym::Substitution first;
    for (const Axis& axis : std::span(schedule_[place.stage].axes).subspan(place.depth + 1)) {
      first.set(axis.variable, 0);
    }
    return first(offset);
  }

  /// 0, n - 1, 1, n - 2, ...
  Id from_both_ends(Id counter, const Axis& axis, const Scope& scope) {
    Builder& builder = context_.builder;
    const Id one = builder.integer(1);
    const Id half = builder.apply(graph::Op::ShiftRight, counter, one);
    const Id is_odd = builder.cast(builder.apply(graph::Op::And, counter, one), DType::Bool);
    const Id from_last =
        builder.apply(graph::Op::Sub, context_.indices.scalar(axis.extent - 1, scope), half);
    return builder.apply(graph::Op::Where, DType::Int64, {is_odd, from_last, half});
  }

  void lower_loop(Anchor place, const LoopRange& range, const Scope& outer, double entries) {
    const Axis& axis = schedule_[place.stage].axes[place.depth];
    const Scope scope =
        outer.with_loop(axis.alternates_ends ? LoopRange{axis.variable, 0, axis.extent} : range);
    const Expr length = whole_grid_(range.end - range.begin);
    const auto iterations = static_cast<double>(
        std::max({outer.example_at_start(length), outer.example_at_end(length), int64_t{1}}));
    if (axis.binding == Binding::Vector) {
      lower_vector_loop(context_, place.stage, axis.lanes, scope, {entries, iterations});
      return;
    }
    const auto iteration = [&](Id counter) {
      context_.indices.bind(range.variable,
                            axis.alternates_ends ? from_both_ends(counter, axis, outer) : counter);
      for (const schedule::Prefetch& wanted : schedule_[place.stage].prefetches) {
        if (wanted.loop != range.variable) continue;
        const Id first = context_.indices.scalar(in_first_iterations(wanted.offset, place), scope);
        context_.builder.append({}, Prefetch{{context_.address_of(wanted.buffer), first}});
      }
      lower_from({place.stage, place.depth + 1}, scope, entries * iterations);
    };
    const Id begin = context_.indices.scalar(range.begin, outer);
    if (range.end - range.begin == 1) {
      iteration(begin);
    } else {
      context_.builder.loop(begin, context_.indices.scalar(range.end, outer), 1, iteration);
    }
  }

  const schedule::Schedule& schedule_;
  CpuContext context_;
  int next_variable_;
  std::map<int, Expr> scratch_offsets_;
  std::map<sym::Symbol, LoopRange> shares_;
  sym::Substitution whole_grid_;
};

}  // namespace

Lowered lower_for_cpu(const schedule::Schedule& schedule, const Target& target) {
  return Lowering(schedule, target).run();
}

}  // namespace frit::kernel
