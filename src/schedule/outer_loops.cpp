#include "schedule/outer_loops.h"

#include <algorithm>

#include "support/target.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// So many trips divide evenly enough among the cores of any machine.
constexpr int64_t kPlentyOfTrips = 1024;
/// A shorter vector loop is not worth the tail that dividing it would need.
constexpr int64_t kShortestDividedVectorLoop = 8192;
/// A run of stores with ragged ends must be this long for most of its lines to be written whole.
constexpr int64_t kShortestStreamedRun = 4 * kCacheLineBytes;

/// How many consecutive elements the innermost loops of `stage` write before they jump.
Expr run_length(const Expr& offset, const Schedule& schedule, int stage) {
  std::vector<Axis> loops;
  if (const std::optional<Anchor>& anchor = schedule[stage].anchor) {
    const std::vector<Axis>& outer = schedule[anchor->stage].axes;
    loops.assign(outer.begin(), outer.begin() + anchor->depth);
  }
  loops.insert(loops.end(), schedule[stage].axes.begin(), schedule[stage].axes.end());

  Expr run = 1;
  const auto continues = [&](const Axis& axis) {
    const std::optional<sym::Linear> line = sym::as_linear(offset, axis.variable);
    return line && line->slope == run;
  };
  // The copies of an unrolled body are written together, so they may come in any order.
  while (!loops.empty()) {
    const auto next = std::find_if(loops.rbegin(), loops.rend(), [&](const Axis& axis) {
      return continues(axis) || axis.binding != Binding::Unroll;
    });
    if (next == loops.rend() || !continues(*next)) break;
    run = run * next->full_extent();
    loops.erase(std::next(next).base());
  }
  return run;
}

}  // namespace

void bind_threads(Schedule& schedule, int stage) {
  const auto writes_outputs = [&](int other) { return !schedule[other].fills_scratch(); };
  int64_t trips = 1;
  int count = 0;
  for (const Axis& axis : schedule[stage].axes) {
    const std::optional<int64_t> extent = axis.full_extent().as_constant();
    const bool is_short = extent && *extent < kShortestDividedVectorLoop;
    if (trips >= kPlentyOfTrips || axis.binding == Binding::Unroll ||
        (axis.binding == Binding::Vector && is_short) ||
        std::ranges::any_of(schedule.stages_at({stage, count}), writes_outputs)) {
      break;
    }
    trips *= extent.value_or(1);
    ++count;
  }
  schedule.parallelize(stage, count);
}

void stream_long_runs(Schedule& schedule, int stage) {
  const sym::Scope scope = schedule.scope_of_body(stage);
  for (int k = 0; k < std::ssize(schedule[stage].results); ++k) {
    const Result& result = schedule[stage].results[k];
    const Expr run =
        run_length(result.placement.offset(result.element.index, scope), schedule, stage);
    const Expr bytes = run * size_of(schedule.graph()[result.element.value].dtype);
    if (sym::known_divisor(bytes) % kCacheLineBytes == 0 ||
        schedule.assumptions().example(bytes) >= kShortestStreamedRun) {
      schedule.stream(stage, k);
    }
  }
}

}  // namespace frit::schedule
