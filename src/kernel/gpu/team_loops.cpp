#include "kernel/gpu/team_loops.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "kernel/gpu/block_gemm.h"
#include "kernel/lower/results.h"
#include "schedule/steps/partition.h"
#include "symbolic/alignment.h"

namespace frit::kernel {
namespace {

using graph::Op;
using schedule::Anchor;
using schedule::Axis;
using schedule::Binding;
using schedule::Role;
using schedule::Stage;
using sym::Expr;
using sym::LoopRange;

/// Where a thread is in the loops.
struct Position {
  sym::Scope scope;
  Lanes lanes;
  /// Which rounds of the parallel loops this is, inside the accumulating loops.
  std::vector<int> rounds;
  /// How many elements of the example call come here, for the report.
  double elements = 1;
};

using Continue = std::function<void(const Position&)>;

/// A thread's iteration of one loop: vector number `unit + skipped`.
struct Iteration {
  Id unit = 0;
  int64_t skipped = 0;
  /// The part of the loop that it is in, if it is inside the loop at all.
  LoopRange range;
  bool may_be_outside = false;
};

/// The threads that divide loops `first` to `last`. Inner loops take the low bits.
Threads threads_of(const Stage& stage, int first, int last) {
  Threads threads;
  for (int axis = first; axis < stage.rank(); ++axis) {
    (axis <= last ? threads.count : threads.stride) *= stage.axes[axis].threads;
  }
  return threads;
}

/// The threads that combine their results. Reduced loops that threads divide are neighbours.
Threads reducing_threads(const Stage& stage) {
  int first = stage.rank();
  int last = stage.rank();
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (stage.axes[axis].role == Role::Parallel || stage.axes[axis].threads == 1) continue;
    first = std::min(first, axis);
    last = axis;
  }
  return threads_of(stage, first, last);
}

/// Whether every thread must make every iteration of a loop, to exchange values inside it.
bool keeps_step(const Stage& stage, const Axis& axis) {
  return axis.role != Role::Reduced && reducing_threads(stage).count > 1;
}

class TeamLoops {
 public:
  TeamLoops(GpuContext& context, const std::vector<Id>& iterations)
      : context_(context),
        schedule_(context.schedule),
        builder_(context.builder),
        team_(*context.team),
        iterations_(iterations),
        next_variable_(schedule_.variable_count()) {}

  void lower_stage(int stage, const Position& outer) {
    if (schedule_[stage].multiplies()) {
      lower_product(stage, outer.scope);
      return;
    }
    std::vector<int> spanning;
    for (int other = 0; other < schedule_.stage_count(); ++other) {
      if (!schedule_[other].spans_host || schedule_[other].anchor.value().stage != stage) continue;
      spanning.push_back(other);
      if (schedule_[other].multiplies()) {
        products_.try_emplace(other, context_, other);
      } else {
        start_accumulators({other, 0}, at_start_of(other, outer));
      }
    }
    fill_scratch(stage, false, outer, [&] { lower_from({stage, 0}, at_start_of(stage, outer)); });
    for (const int other : spanning) {
      if (schedule_[other].multiplies()) {
        products_.at(other).store(outer.scope);
      } else {
        fill_scratch(other, true, outer,
                     [&] { finish_accumulators({other, 0}, at_start_of(other, outer)); });
      }
    }
  }

 private:
  /// Threads that the stage has no use for repeat the others' work, and store nothing.
  Position at_start_of(int stage, const Position& outer) {
    const int used = threads_of(schedule_[stage], 0, schedule_[stage].rank()).count;
    const Lanes lanes{.is_writer = team_.is_first({used, team_.size() / used})};
    return {.scope = outer.scope, .lanes = lanes, .elements = outer.elements};
  }

  void lower_product(int stage, const sym::Scope& scope) {
    if (schedule_[stage].spans_host) {
      products_.at(stage).multiply(scope);
      return;
    }
    BlockGemm product(context_, stage);
    product.multiply(scope);
    product.store(scope);
  }

  /// Has `emit` fill the buffers of a stage that outlast its host's loop, or else the others.
  void fill_scratch(int stage, bool outlasting, const Position& at,
                    const std::function<void()>& emit) {
    std::vector<Id> buffers;
    for (const schedule::Result& result : schedule_[stage].results) {
      if (!result.layout.window || schedule_.outlasts_host_loop(stage, result) != outlasting)
        continue;
      const int position = result.layout.buffer.position;
      std::optional<Swizzle> swizzle;
      if (result.layout.swizzle_period) swizzle = {*result.layout.swizzle_period};
      buffers.push_back(team_.open({position}, result.layout.dtype,
                                   result.layout.scratch_bytes(context_.target), swizzle));
      context_.place_scratch(result.layout.buffer, buffers.back());
    }
    team_.await_readers(buffers);
    if (!buffers.empty()) start_results(context_, stage, at.scope);
    emit();
    team_.await_writers(buffers);
  }

  /// Emits all that is inside the loops of `place`.
  void lower_from(Anchor place, const Position& at) {
    where_stage_runs(context_, place, at.scope, [&] { lower_contents(place, at); });
  }

  void lower_contents(Anchor place, const Position& at) {
    for (const int stage : schedule_.stages_at(place)) lower_stage(stage, at);
    const Stage& stage = schedule_[place.stage];
    if (is_body(place)) {
      if (!stage.results.empty()) lower_body_at(place.stage, at);
      return;
    }
    const bool accumulates = !stage.spans_host && !stage.results.empty() &&
                             place.depth == accumulation_depth(stage, context_.target);
    if (accumulates) start_accumulators(place, at);
    lower_loop(place, at,
               [&](const Position& inside) { lower_from({place.stage, place.depth + 1}, inside); });
    if (accumulates) finish_accumulators(place, at);
  }

  bool is_body(Anchor place) const {
    const Stage& stage = schedule_[place.stage];
    return place.depth == stage.rank() || stage.axes[place.depth].binding == Binding::Unroll;
  }

  void lower_loop(Anchor place, const Position& at, const Continue& inside) {
    const Stage& stage = schedule_[place.stage];
    const Axis& axis = stage.axes[place.depth];
    const LoopRange whole{axis.variable, 0, axis.extent};
    if (axis.is_threaded) {
      const Id unit = iterations_[place.depth];
      const auto emit = [&] { choose_piece(place, {unit, 0, whole}, {}, at, inside); };
      // The grid has room for full tiles.
      axis.extent.varies() ? builder_.branch(is_below(unit, units_of(axis), at), emit) : emit();
      return;
    }
    const Id own = team_.position(threads_of(stage, place.depth, place.depth));
    if (axis.peeled != 0) lower_head_and_tail(place, own, at, inside);
    if (axis.rounds > 0) {
      lower_rounds(place, own, at, inside);
      return;
    }
    team_.repeating([&] {
      if (axis.threads * axis.batch == 1 ||
          (!keeps_step(stage, axis) && !branch_points(place, whole, at).empty())) {
        builder_.loop(
            own, context_.indices.scalar(units_of(axis), at.scope), axis.threads,
            [&](Id counter) { choose_piece(place, {counter, 0, whole}, {}, at, inside); });
        return;
      }
      // With one count for all the threads, and masks, unrolling needs no remainder loop.
      const Id end = context_.indices.scalar(axis.most_vectors(), at.scope);
      builder_.unrolled_loop(end, axis.threads, axis.batch, [&](Id counter) {
        const Id unit = builder_.index(Op::Add, counter, own);
        inside(enter(place, {.unit = unit, .range = whole, .may_be_outside = true}, at));
      });
    });
  }

  /// The first threads each take one of the iterations that are in no whole vector.
  void lower_head_and_tail(Anchor place, Id own, const Position& outer, const Continue& inside) {
    const Axis& axis = schedule_[place.stage].axes[place.depth];
    const Id in_vectors = context_.indices.scalar(units_of(axis) * axis.lanes, outer.scope);
    for (int first = 0; first < 2 * (axis.lanes - 1); first += axis.threads) {
      const Id number = builder_.plus_constant(own, first);
      const Id iteration = builder_.apply(Op::Where, builder_.index_dtype(),
                                          {is_below(number, axis.peeled, outer), number,
                                           builder_.index(Op::Add, number, in_vectors)});
      context_.indices.bind(axis.variable, iteration);
      Position at = outer;
      at.scope = at.scope.with_loop({axis.variable, 0, axis.extent});
      at.lanes.guards.push_back({axis.variable, is_below(iteration, axis.extent, outer)});
      inside(at);
    }
  }

  /// With no branch between rounds, their loads are in flight together, and the builder lets later
  /// stages reuse their values: this is what keeps a row in registers.
  void lower_rounds(Anchor place, Id own, const Position& at, const Continue& inside) {
    const Stage& stage = schedule_[place.stage];
    const Axis& axis = stage.axes[place.depth];
    const bool has_registers =
        axis.role == Role::Parallel &&
        (stage.spans_host || place.depth > accumulation_depth(stage, context_.target));
    const int64_t step = int64_t{axis.threads} * axis.lanes;
    for (int round = 0; round < axis.rounds; ++round) {
      Iteration iteration{.unit = own,
                          .skipped = int64_t{round} * axis.threads,
                          .range = {axis.variable, 0, axis.extent},
                          .may_be_outside = true};
      // Only a constant extent narrows the range: an empty range would let anything be proved.
      const std::optional<int64_t> extent = axis.extent.as_constant();
      if (extent && axis.peeled != 0) {
        iteration.may_be_outside = (round + 1) * step + axis.lanes - 1 > *extent;
      } else if (extent) {
        iteration.range = {axis.variable, round * step, std::min(*extent, (round + 1) * step)};
        iteration.may_be_outside = (round + 1) * step - axis.lanes >= *extent;
      }
      Position next = enter(place, iteration, at);
      if (has_registers) next.rounds.push_back(round);
      inside(next);
    }
  }

  /// The boundaries of cats within `range`. One that is inside a vector is left to masks.
  std::vector<Expr> branch_points(Anchor place, const LoopRange& range, const Position& at) const {
    const Axis& axis = schedule_[place.stage].axes[place.depth];
    if (axis.peeled != 0) return {};
    std::vector<Expr> points = boundaries_in(schedule_, place, at.scope.with_loop(range));
    std::erase_if(points, [&](const Expr& point) {
      return sym::alignment_of(point, axis.lanes, at.scope.assumptions()) < axis.lanes;
    });
    return points;
  }

  /// Branches at those points, by halves.
  void choose_piece(Anchor place, const Iteration& iteration, schedule::Halving halving,
                    const Position& at, const Continue& inside) {
    const Axis& axis = schedule_[place.stage].axes[place.depth];
    const sym::Scope& scope = at.scope;
    const std::optional<Expr> point = halving.choose(branch_points(place, iteration.range, at));
    // A team may diverge only where its threads exchange nothing.
    if (!point || (!axis.is_threaded && keeps_step(schedule_[place.stage], axis))) {
      inside(enter(place, iteration, at));
      return;
    }
    const Id is_before = is_below(iteration.unit, sym::floor_div(*point, axis.lanes), at);
    const auto emit = [&](Id condition, const Expr& begin, const Expr& end) {
      if (scope.proves(begin - end)) return;
      builder_.branch(condition, [&] {
        const Iteration part{iteration.unit, 0, {axis.variable, begin, end}};
        const auto lower_part = [&] { choose_piece(place, part, halving, at, inside); };
        axis.is_threaded ? builder_.confine(lower_part) : lower_part();
      });
    };
    emit(is_before, iteration.range.begin, scope.min(iteration.range.end, *point));
    emit(builder_.apply(Op::Not, DType::Bool, {is_before}),
         scope.max(iteration.range.begin, *point), iteration.range.end);
  }

  static Expr units_of(const Axis& axis) {
    if (axis.peeled == 0) return sym::ceil_div(axis.extent, axis.lanes);
    return sym::floor_div(sym::max(axis.extent - axis.peeled, 0), axis.lanes);
  }

  Id is_below(Id value, const Expr& end, const Position& at) {
    return builder_.apply(Op::Lt, DType::Bool, {value, context_.indices.scalar(end, at.scope)});
  }

  Position enter(Anchor place, const Iteration& iteration, Position at) {
    const Axis& axis = schedule_[place.stage].axes[place.depth];
    const Expr length = iteration.range.end - iteration.range.begin;
    at.elements *= static_cast<double>(std::max<int64_t>(at.scope.example_at_start(length), 1));
    const Id unit = builder_.plus_constant(iteration.unit, iteration.skipped);
    if (iteration.may_be_outside) {
      at.lanes.guards.push_back({axis.variable, is_below(unit, units_of(axis), at)});
    }
    if (!is_body({place.stage, place.depth + 1}) ||
        !schedule_.stages_at({place.stage, place.depth + 1}).empty()) {
      context_.indices.bind(axis.variable, unit);
      at.scope = at.scope.with_loop(iteration.range);
      return at;
    }

    // The last loop's variable is written as `(own + skipped) * lanes`, which shows its alignment,
    // and gives the stages of a team the same offsets for the same elements however they unroll.
    const sym::Symbol own{sym::Symbol::Role::Loop, next_variable_++};
    context_.indices.bind(own, iteration.unit);
    at.scope = at.scope.with_loop({own, 0, sym::ceil_div(axis.extent, axis.lanes)})
                   .with_loop(iteration.range);
    at.lanes.variable = axis.variable;
    at.lanes.first = axis.peeled + (own + Expr(iteration.skipped)) * axis.lanes;
    at.lanes.count = axis.lanes;
    if (axis.peeled == 0 &&
        sym::alignment_of(axis.extent, axis.lanes, at.scope.assumptions()) < axis.lanes &&
        !at.scope.proves(axis.extent - axis.lanes - axis.variable)) {
      at.lanes.active = context_.indices.test(axis.extent - 1 - axis.variable, at.lanes, at.scope);
    }
    return at;
  }

  /// Past the end of one of several loops, a thread's offset could be that of another element.
  bool may_forward(int stage, const Lanes& lanes) const {
    const Stage& found = schedule_[stage];
    return found.fills_scratch() &&
           ((lanes.guards.empty() && !lanes.active) ||
            std::ranges::count(found.axes, Role::Parallel, &Axis::role) <= 1);
  }

  void lower_body_at(int stage, const Position& at) {
    const Body body(schedule_, stage, at.scope);
    Lanes lanes = at.lanes;
    lanes.forwards = may_forward(stage, lanes);
    if (accumulators_.contains(stage))
      context_.accumulators[stage] = accumulators_.at(stage).at(at.rounds);
    lower_body(context_, body, lanes, at.scope);
    context_.accumulators.erase(stage);
    context_.census.count(stage, body.accesses, lanes.variable, lanes.count, at.elements);
  }

  /// Calls `visit` for each round of the parallel loops from `place` inwards.
  void for_each_register(Anchor place, const Position& at, const Continue& visit) {
    if (is_body(place)) {
      visit(at);
      return;
    }
    const auto next = [&](const Position& inside) {
      for_each_register({place.stage, place.depth + 1}, inside, visit);
    };
    const bool is_parallel = schedule_[place.stage].axes[place.depth].role == Role::Parallel;
    is_parallel ? lower_loop(place, at, next) : next(at);
  }

  void start_accumulators(Anchor place, const Position& outer) {
    const Body body(schedule_, place.stage, schedule_.scope_of_body(place.stage, outer.scope));
    for_each_register(place, outer, [&](const Position& at) {
      accumulators_[place.stage][at.rounds] =
          kernel::start_accumulators(builder_, body, at.lanes.count, false);
    });
  }

  void finish_accumulators(Anchor place, const Position& outer) {
    const auto registers = std::move(accumulators_.extract(place.stage).mapped());
    const schedule::Result& first = schedule_[place.stage].results.front();
    if (first.is<schedule::Result::Scan>()) return;

    const Body body(schedule_, place.stage, schedule_.scope_of_body(place.stage, outer.scope));
    const Threads threads = reducing_threads(schedule_[place.stage]);
    const int buffer = first.layout.buffer.position;
    std::vector<Team::Partial> partials;
    for (const auto& [rounds, accumulators] : registers) {
      for (const auto& [k, accumulator] : accumulators) {
        if (const std::optional<Id> peak = accumulator.peak())
          accumulator.raise_peak(team_.combine({{Op::Max, *peak}}, threads, buffer).front());
        partials.push_back({accumulator.combiner(), accumulator.total()});
      }
    }
    const std::vector<Id> combined = team_.combine(std::move(partials), threads, buffer);

    auto next = combined.begin();
    for_each_register(place, outer, [&](const Position& at) {
      std::map<size_t, Id> totals;
      for (const auto& [k, accumulator] : registers.at(at.rounds)) totals[k] = *next++;
      Lanes lanes = at.lanes;
      lanes.is_writer = builder_.intersect(lanes.is_writer, team_.is_first(threads));
      lanes.forwards = may_forward(place.stage, lanes);
      store_totals(context_, body, totals, lanes, at.scope);
    });
  }

  GpuContext& context_;
  const schedule::Schedule& schedule_;
  Builder& builder_;
  Team& team_;
  const std::vector<Id>& iterations_;
  int next_variable_;
  /// By stage, while its accumulating loops are open; and then by `Position::rounds`.
  std::map<int, std::map<std::vector<int>, Accumulators>> accumulators_;
  /// By stage, those that span their host.
  std::map<int, BlockGemm> products_;
};

}  // namespace

void lower_team(GpuContext& context, int root, const std::vector<Id>& iterations) {
  TeamLoops(context, iterations).lower_stage(root, {sym::Scope(context.schedule.assumptions())});
}

}  // namespace frit::kernel
