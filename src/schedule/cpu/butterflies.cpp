#include "schedule/cpu/butterflies.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "schedule/cpu/inner_loops.h"
#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"

namespace frit::schedule {
namespace {

/// Two pieces are folded with the other inner loops.
constexpr int64_t kFewestButterflyPieces = 3;
constexpr int64_t kMostButterflyPieces = 16;

int64_t count_loads(const Trace& trace) {
  return std::ranges::count_if(trace.uses, [](const Use& use) { return use.buffer.has_value(); });
}

}  // namespace

bool bind_butterflies(Schedule& schedule, int stage, const Policy& policy) {
  const Trace rolled = schedule.trace(stage);
  const std::vector<sym::Expr> tests = rolled.boundaries();
  std::vector<NamedLoops::Loop> picking;
  int64_t count = 1;
  for (int axis = 0; axis < schedule[stage].rank() - 1; ++axis) {
    const Axis& loop = schedule[stage].axes[axis];
    const int64_t pieces = loop.extent.as_constant().value_or(kMostButterflyPieces + 1);
    const auto picks = [&](const sym::Expr& test) { return (test - loop.variable).is_constant(); };
    if (count * pieces > kMostButterflyPieces || std::ranges::none_of(tests, picks)) continue;
    count *= pieces;
    picking.push_back(loop.variable);
  }
  if (count < kFewestButterflyPieces) return false;

  Schedule trial = schedule;
  NamedLoops loops(trial, stage);
  const NamedLoops::Loop vector = loops.at(trial[stage].rank() - 1);
  loops.move_innermost(picking);
  bind_vector_loop(trial, stage, policy, static_cast<int>(picking.size()));
  const auto is_gathered = [&](const Access& access) {
    return pattern_along(access.offset, vector) == Pattern::Gathered;
  };
  if (3 * count_loads(trial.trace(stage)) > 2 * count_loads(rolled) ||
      std::ranges::any_of(accesses(trial, stage), is_gathered))
    return false;
  schedule = std::move(trial);
  return true;
}

}  // namespace frit::schedule
