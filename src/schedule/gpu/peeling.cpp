#include "schedule/gpu/peeling.h"

#include <algorithm>
#include <span>
#include <utility>

#include "schedule/ir/access.h"
#include "schedule/steps/teams.h"
#include "symbolic/alignment.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// In a shorter row, the head and the tail would take as many turns as the vectors.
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
  const bool is_plain = std::ranges::all_of(found.results, &Result::is_plain);
  return last.extent == theirs.back().extent && last.binding == Binding::Serial &&
         last.role == (is_plain ? Role::Parallel : Role::Reduced) &&
         std::ranges::equal(std::span(ours).first(ours.size() - 1),
                            std::span(theirs).first(ours.size() - 1), {}, &Axis::variable,
                            &Axis::variable);
}

}  // namespace

std::vector<int> peel_misaligned_rows(Schedule& schedule, const std::vector<int>& stages,
                                      const Policy& policy) {
  const auto elements = [&](int stage) {
    const auto first_own = std::ranges::count(schedule[stage].axes, true, &Axis::is_threaded);
    return example_trips(schedule, stage, static_cast<int>(first_own));
  };
  const int pass = std::ranges::max(stages, {}, elements);
  // The loops of a stage on its own all go to the grid, and no team takes a head or a tail.
  if (!schedule[pass].anchor && schedule.stages_within({pass, 0}).size() == 1) return {};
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

}  // namespace frit::schedule
