#include "schedule/steps/reuse.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "schedule/ir/access.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// A few tables of this size fit the core's cache together, and what is read beside them still
/// comes in long runs.
constexpr int64_t kTileBytes = 64 << 10;

/// For each loop of a stage, which uses of a trace it changes.
class Dependence {
 public:
  Dependence(const Schedule& schedule, int stage, const Trace& trace) {
    for (const Axis& axis : schedule[stage].axes) {
      changes_.push_back(changes_with(trace, schedule.graph(), axis.variable));
    }
  }

  bool changes(int use, int axis) const { return changes_[axis][use]; }

  /// Whether the loop at `axis` goes through the same values of `use` in every iteration.
  bool repeats(int use, int axis) const {
    return !changes(use, axis) && std::any_of(changes_.begin() + axis + 1, changes_.end(),
                                              [&](const std::vector<bool>& c) { return c[use]; });
  }

 private:
  std::vector<std::vector<bool>> changes_;
};

/// Tiles the loops that walk `use` inside the `repeating` one, if they walk over `limit` bytes of
/// it. The loops from `end` on stay as they are.
bool tile_table(Schedule& schedule, int stage, const Dependence& dependence, int use, int repeating,
                int end, int64_t element_bytes, int64_t limit) {
  const int rank = schedule[stage].rank();
  int64_t bytes = element_bytes;
  int64_t row_bytes = 0;
  int tiled = -1;
  for (int axis = rank - 1; axis > repeating; --axis) {
    if (!dependence.changes(use, axis)) continue;
    const Expr& extent = schedule[stage].axes[axis].extent;
    // The loop of an earlier tiling, whose last tile is short, cannot move outside its counter.
    if (extent.varies()) return false;
    if (axis < end && (tiled < 0 || bytes <= kTileBytes / 2)) {
      tiled = axis;
      row_bytes = bytes;
    }
    // A table's rows are as many as a sequence is long, which later calls may make far longer.
    const bool may_grow = !extent.is_constant() && axis != rank - 1;
    const int64_t iterations = schedule.example(extent);
    bytes *= may_grow ? std::max(iterations, limit / bytes + 1) : iterations;
  }
  if (tiled < 0 || bytes <= limit) return false;

  const auto rows = power_of_two_below(std::max<int64_t>(kTileBytes / row_bytes, 1));
  const Expr extent = schedule[stage].axes[tiled].extent;
  const bool splits = extent.as_constant().value_or(rows + 1) > rows;
  if (splits) schedule.split(stage, tiled, rows);
  std::vector<int> order = natural_order(schedule[stage].rank());
  std::stable_partition(order.begin() + repeating, order.begin() + tiled + (splits ? 1 : 0),
                        [&](int axis) { return dependence.changes(use, axis); });
  schedule.reorder(stage, order);
  return true;
}

/// The last of the values that the loop at `axis` repeats: those that feed one that it changes.
std::set<graph::Value, std::greater<>> repeated_results(const Trace& trace,
                                                        const Dependence& dependence, int axis) {
  std::set<graph::Value, std::greater<>> values;
  const auto consider = [&](int use) {
    if (dependence.repeats(use, axis) && !trace.uses[use].operands.empty()) {
      values.insert(trace.uses[use].value);
    }
  };
  std::ranges::for_each(trace.roots, consider);
  for (int use = 0; use < std::ssize(trace.uses); ++use) {
    if (dependence.changes(use, axis)) std::ranges::for_each(trace.uses[use].operands, consider);
  }
  return values;
}

/// Whether a window is small enough to hold. One that spans the repeating loop would save nothing.
bool is_worth_holding(const Schedule& schedule, int stage, int axis, graph::Value value,
                      const Window& window, const Target& target) {
  const sym::Symbol repeating = schedule[stage].axes[axis].variable;
  for (const Use& use : schedule.trace(stage).uses) {
    const auto moves = [&](const Expr& position) { return position.contains(repeating); };
    if (use.value == value && std::ranges::any_of(use.index, moves)) return false;
  }
  const Expr bytes = sym::product(window.extents) * size_of(schedule.graph()[value].dtype);
  return schedule.holds(target.tuning.largest_table_bytes - bytes);
}

}  // namespace

void tile_for_reuse(Schedule& schedule, int stage, int loops, const Target& target) {
  const Trace trace = schedule.trace(stage, Reductions::SeenThrough);
  const Dependence dependence(schedule, stage, trace);
  for (int axis = 0; axis < loops; ++axis) {
    const bool is_costly = repeated_work(schedule, stage, trace, axis) >= kCostlyWork;
    // A table that is only loaded streams well enough from the shared cache, while it is small.
    const int64_t limit = is_costly ? target.tuning.largest_table_bytes : target.core_cache_bytes;
    for (int use = 0; use < std::ssize(trace.uses); ++use) {
      if (!dependence.repeats(use, axis) || !(is_costly || trace.uses[use].buffer)) continue;
      const int width = size_of(schedule.graph()[trace.uses[use].value].dtype);
      if (tile_table(schedule, stage, dependence, use, axis, loops, width, limit)) return;
    }
  }
}

int repeated_work(const Schedule& schedule, int stage, const Trace& trace, int axis) {
  const Dependence dependence(schedule, stage, trace);
  int work = 0;
  for (int use = 0; use < std::ssize(trace.uses); ++use) {
    const auto* step = schedule.graph()[trace.uses[use].value].as<graph::Elementwise>();
    // Loads and casts are no cheaper from scratch memory.
    if (step != nullptr && step->op != graph::Op::Cast && dependence.repeats(use, axis)) {
      work += cost(trace.uses[use], schedule.graph());
    }
  }
  return work;
}

void hold_repeated_work(Schedule& schedule, int stage, const Target& target) {
  Trace trace = schedule.trace(stage);
  Expr repeats = 1;
  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    if (repeated_work(schedule, stage, trace, axis) >= kCostlyWork) {
      repeats = repeats * schedule[stage].axes[axis].extent;
    }
  }
  if (repeats.is_constant() && repeats.constant_term() <= kMostUnrolledRepeats) return;

  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    if (repeated_work(schedule, stage, trace, axis) < kCostlyWork) continue;
    const Anchor anchor = place_to_hold(schedule, stage, axis);
    for (const graph::Value value :
         repeated_results(trace, Dependence(schedule, stage, trace), axis)) {
      const std::optional<Window> window = schedule.window(value, anchor);
      if (window && is_worth_holding(schedule, stage, axis, value, *window, target)) {
        schedule.compute_at(value, anchor);
      }
    }
    trace = schedule.trace(stage);
  }
}

}  // namespace frit::schedule
