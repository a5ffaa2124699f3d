#include "schedule/gpu/inner_loops.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "schedule/gpu/teams.h"
#include "schedule/ir/access.h"
#include "schedule/steps/inner_loops.h"
#include "schedule/steps/loop_order.h"
#include "schedule/steps/partition.h"
#include "schedule/steps/reuse.h"
#include "support/rounding.h"
#include "symbolic/alignment.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// A smaller table stays in the first-level cache. A larger one competes for the second.
constexpr int64_t kLeastCostlyTableBytes = 16 << 10;
constexpr int kCostOfReloadedByte = 4;

class GpuInnerLoops final : public InnerLoops {
 public:
  using InnerLoops::InnerLoops;

  /// As `fold_pieces`, where the pieces are the iterations of a short loop already.
  void unroll_loop_of_pieces() {
    for (int axis = vector_axis() - 1; axis >= first_ && unrolled_ == 0; --axis) {
      const int64_t count = axes()[axis].extent.as_constant().value_or(kMostCopies + 1);
      if (count > kMostCopies || counts_tiles(axis) || boundaries_along(axis).empty()) continue;
      Schedule trial = schedule_;
      move_innermost(trial, axis);
      keep_if_pieces_share_work(trial, count);
    }
  }

  /// Threads cannot share what they compute, so each takes a few iterations of the loop that
  /// repeats most.
  void unroll_costliest_repeats() {
    const Trace trace = schedule_.trace(stage_);
    std::optional<int> best;
    int most = kCostlyWork - 1;
    for (int axis = vector_axis() - 1; axis >= first_; --axis) {
      const int work = repeated_work(schedule_, stage_, trace, axis) + repeated_loads(axis);
      if (work <= most || repeats_at_once(axis) <= 1) continue;
      best = axis;
      most = work;
    }
    if (!best) return;
    int axis = *best;
    if (const int64_t count = repeats_at_once(axis); axes()[axis].extent != count) {
      schedule_.split(stage_, axis++, count);
    }
    unroll_too(axis);
  }

 protected:
  int lanes(const Trace& /*trace*/, const Axis& /*axis*/) const override {
    return most_lanes(accesses(schedule_, stage_), target_);
  }

 private:
  /// What it costs that the loop at `axis` loads the same elements in every iteration.
  int repeated_loads(int axis) const {
    int total = 0;
    for (const Access& access : accesses(schedule_, stage_)) {
      if (access.bytes >= kLeastCostlyTableBytes &&
          !access.offset.contains(axes()[axis].variable)) {
        total += access.element_bytes * kCostOfReloadedByte;
      }
    }
    return total;
  }

  /// The most iterations to unroll that divide the loop, and leave a GPU enough threads.
  int64_t repeats_at_once(int axis) const {
    if (counts_tiles(axis)) return 1;
    const std::vector<Access> all = accesses(schedule_, stage_);
    const int64_t room = example_iterations(schedule_, stage_) / copies(unrolled_) /
                         (threads_to_fill(target_.gpu.value()) * most_lanes(all, target_));
    const bool rereads_much = std::ranges::any_of(large_ones(all), [&](const Access& access) {
      return !access.offset.contains(axes()[axis].variable);
    });
    int64_t count = std::min<int64_t>(kMostUnrolledRepeats, kMostCopies / copies(unrolled_));
    if (!rereads_much) count = std::min(count, room);
    while (count > 1 && !sym::exact_quotient(axes()[axis].extent, count)) --count;
    return count;
  }
};

/// In a shorter row, the head and the tail would take as many rounds as the vectors.
constexpr int64_t kFewestVectorsInPeeledRow = 16;

/// Whether all that the team divides of `stage` is a loop along the rows that `pass` walks.
bool walks_row(const Schedule& schedule, int stage, int pass) {
  const std::vector<Axis> ours = schedule.loops_around(stage);
  const std::vector<Axis> theirs = schedule.loops_around(pass);
  const Stage& found = schedule[stage];
  if (ours.size() != theirs.size() ||
      std::ranges::count(found.axes, false, &Axis::is_threaded) != 1 ||
      !schedule.stages_at({stage, found.rank()}).empty()) {
    return false;
  }
  const Axis& last = ours.back();
  const bool is_plain = std::ranges::all_of(found.results, &Result::is<Result::Store>);
  return last.extent == theirs.back().extent && last.binding == Binding::Serial &&
         last.role == (is_plain ? Role::Parallel : Role::Reduced) &&
         std::ranges::equal(std::span(ours).first(ours.size() - 1),
                            std::span(theirs).first(ours.size() - 1), {}, &Axis::variable,
                            &Axis::variable);
}

/// Vectorises the passes of a team over rows that start at misaligned addresses, as those of 50,257
/// elements do, by peeling each row's head and tail. Gives the stages that it vectorised.
std::vector<int> peel_misaligned_rows(Schedule& schedule, const std::vector<int>& stages,
                                      const Policy& policy) {
  const auto elements = [&](int stage) {
    const auto first_own = std::ranges::count(schedule[stage].axes, true, &Axis::is_threaded);
    return example_iterations(schedule, stage, static_cast<int>(first_own));
  };
  const int pass = std::ranges::max(stages, {}, elements);
  // The loops of a stage on its own all go to the grid, and no team takes a head or a tail.
  if (!schedule[pass].anchor && !schedule.hosts_stages(pass)) return {};
  // A thread that sums columns across rows must meet the same columns in each.
  const auto sums_columns = [&](int stage) { return schedule[stage].spans_host; };
  if (policy.is_small || !walks_row(schedule, pass, pass) ||
      std::ranges::any_of(stages, sums_columns))
    return {};

  const Expr length = schedule[pass].axes.back().extent;
  std::vector<int> walkers = stages;
  std::erase_if(walkers, [&](int stage) { return !walks_row(schedule, stage, pass); });
  std::vector<Access> starts;
  for (const int stage : walkers) {
    const sym::Symbol variable = schedule[stage].axes.back().variable;
    for (Access access : accesses(schedule, stage)) {
      if (access.buffer.kind == Buffer::Kind::Scratch) continue;
      const Pattern pattern = pattern_along(access.offset, variable);
      if (pattern == Pattern::Broadcast) continue;
      if (pattern != Pattern::Dense) return {};
      access.offset = access.offset - variable;
      starts.push_back(std::move(access));
    }
  }
  if (starts.empty()) return {};

  const int lanes = most_lanes(starts, policy.target);
  const Access& largest = *std::ranges::max_element(starts, {}, &Access::bytes);
  const auto keeps_phase = [&](const Access& access) {
    return schedule.segment().alignment(access.buffer) >= lanes * access.element_bytes &&
           sym::mod(access.offset - largest.offset, lanes) == 0;
  };
  sym::Assumptions& assumptions = schedule.assumptions();
  if (sym::has_lookup(largest.offset) || !keeps_phase(largest) ||
      2 * std::ranges::count_if(starts, keeps_phase) < std::ssize(starts) ||
      sym::alignment_of(largest.offset, lanes, assumptions) == lanes ||
      !assumptions.holds(without_short_tiles(length) - kFewestVectorsInPeeledRow * lanes)) {
    return {};
  }
  sym::guard_misalignment(largest.offset, lanes, assumptions);
  for (const int stage : walkers) {
    const int axis = schedule[stage].rank() - 1;
    schedule.vectorize(stage, axis, lanes);
    schedule.peel(stage, axis, largest.offset);
  }
  return walkers;
}

/// Each boundary inside a vector costs every thread a masked load of one more piece.
constexpr size_t kMostMaskedBoundaries = 4;
/// The accesses that cannot use every lane leave gaps, so those that can must move a third of the
/// bytes.
constexpr int64_t kLeastServedShare = 3;

bool has_too_many_boundaries(const Trace& trace) {
  const std::vector<Expr> tests = trace.boundaries();
  return std::set(tests.begin(), tests.end()).size() > kMostMaskedBoundaries;
}

/// Such a copy can have its own lanes, since other threads read what each thread stores.
bool transposes_tile(const Stage& stage, const Access& store) {
  return stage.fills_scratch() && !stage.combines() && !stage.axes.empty() &&
         pattern_along(store.offset, stage.axes.back().variable) == Pattern::Gathered;
}

/// Gives a stage as many lanes, up to `most`, as suit the `deciding` accesses, and says how many.
int vectorize_for(Schedule& schedule, int stage, const std::vector<Access>& deciding, int most,
                  const Policy& policy) {
  int axis = schedule[stage].rank() - 1;
  while (axis >= 0 && schedule[stage].axes[axis].binding == Binding::Unroll) --axis;
  if (axis < 0) return 1;
  const Axis loop = schedule[stage].axes[axis];
  if (loop.role == Role::Sequential || loop.is_threaded ||
      !schedule.stages_at({stage, axis + 1}).empty()) {
    return 1;
  }
  sym::Assumptions& assumptions = schedule.assumptions();
  if (const std::optional<int64_t> extent = loop.full_extent().as_constant()) {
    // In a short loop, every warp would run the masked tail.
    const int64_t dividing = *extent & -*extent;
    const bool avoids_tail = *extent < int64_t{kWarpThreads} * most && dividing > 1;
    most = static_cast<int>(
        std::min<int64_t>(most, avoids_tail ? dividing : power_of_two_below(*extent)));
  }

  std::map<int, int64_t, std::greater<>> bytes_by_width;
  int64_t bytes = 0;
  int widest_stride = 1;
  for (const Access& access : deciding) {
    const Pattern pattern = pattern_along(access.offset, loop.variable);
    if (pattern == Pattern::Broadcast || pattern == Pattern::Gathered) continue;
    const auto [slope, rest] = sym::factor_out(access.offset, sym::Atom(loop.variable));
    const auto stride = static_cast<int>(slope.constant_term());
    // A vector that runs backwards starts just past its first element.
    const Expr start = stride < 0 ? rest + 1 : rest;
    // Scratch memory may turn out to be registers, which take any number of lanes.
    const int limit =
        access.buffer.kind == Buffer::Kind::Scratch
            ? most
            : std::min(most, schedule.segment().alignment(access.buffer) / access.element_bytes);
    const int width = sym::alignment_of(start, limit, assumptions);
    // Whole accesses can be repeated for any number of lanes.
    bytes_by_width[width * access.element_bytes == kWidestAccessBytes ? most : width] +=
        access.bytes;
    bytes += access.bytes;
    if (!policy.is_small) sym::guard_misalignment(start, limit, assumptions);
    widest_stride = std::max(widest_stride, std::abs(stride));
  }
  int lanes = 1;
  for (int64_t served = 0; const auto& [width, share] : bytes_by_width) {
    if (kLeastServedShare * served >= bytes) break;
    served += share;
    lanes = width;
  }
  // Lanes that interleave with others fill one access between them.
  lanes = std::min(lanes, std::max(most / static_cast<int>(power_of_two_below(widest_stride)), 2));

  if (const Trace trace = schedule.trace(stage); has_too_many_boundaries(trace)) {
    for (const Expr& point : change_points(trace, loop.variable, schedule.scope_of_body(stage))) {
      lanes = sym::alignment_of(point, lanes, assumptions);
    }
  }
  if (lanes > 1) schedule.vectorize(stage, axis, lanes);
  return lanes;
}

}  // namespace

void unroll_in_thread(Schedule& schedule, int stage, const Target& target) {
  GpuInnerLoops loops(schedule, stage, target);
  if (!loops.may_unroll()) return;
  loops.unroll_tiny_loops();
  loops.fold_pieces(InnerLoops::kMostCopies);
  if (!schedule.hosts_stages(stage) && !schedule[stage].anchor) {
    loops.unroll_loop_of_pieces();
    loops.unroll_costliest_repeats();
  }
  loops.unroll_chosen();
}

void flatten_odd_rows(Schedule& schedule, int stage, const Policy& policy) {
  if (policy.is_small || !policy.vectorizes || has_too_many_boundaries(schedule.trace(stage)))
    return;
  // Half a whole access still keeps up with memory.
  const int enough = most_lanes(accesses(schedule, stage), policy.target) / 2;
  for (int axis = schedule[stage].rank() - 2; axis >= 0; --axis) {
    const Axis row = schedule[stage].axes[axis + 1];
    if (row.binding != Binding::Serial || row.extent.varies() ||
        sym::alignment_of(row.extent, enough, schedule.assumptions()) >= enough ||
        !stores_walk_as_one(schedule, stage, axis)) {
      return;
    }
    sym::guard_misalignment(row.extent, enough, schedule.assumptions());
    schedule.merge(stage, axis);
  }
}

void bind_lanes(Schedule& schedule, const std::vector<int>& stages, const Policy& policy) {
  if (!policy.vectorizes) return;
  std::map<int, std::vector<Access>> own;
  for (const int stage : stages) own[stage] = accesses(schedule, stage);
  const std::vector<Access> all = busy_accesses(schedule, stages);
  const int most = most_lanes(all, policy.target);
  const std::vector<Access> large = large_in_memory(all);
  std::vector<int> followers;
  int widest = 1;
  const std::vector<int> peeled = peel_misaligned_rows(schedule, stages, policy);
  for (const int stage : stages) {
    if (std::ranges::count(peeled, stage) != 0) continue;
    std::vector<Access> deciding = own[stage];
    std::erase_if(deciding, [&](const Access& access) {
      return std::ranges::none_of(large, [&](const Access& other) {
        return other.buffer == access.buffer && other.offset == access.offset;
      });
    });
    if (deciding.empty()) {
      followers.push_back(stage);
    } else if (transposes_tile(schedule[stage], own[stage].back())) {
      vectorize_for(schedule, stage, deciding, most_lanes(own[stage], policy.target), policy);
    } else {
      widest = std::max(widest, vectorize_for(schedule, stage, deciding, most, policy));
    }
  }
  for (const int stage : followers) vectorize_for(schedule, stage, own[stage], widest, policy);
}

}  // namespace frit::schedule
