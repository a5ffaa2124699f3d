#include "schedule/steps/reuse.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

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
      variables_.push_back(axis.variable);
      changes_.push_back(changes_with(trace, schedule.graph(), axis.variable));
    }
  }

  bool changes(int use, int axis) const { return changes_[axis][use]; }

  /// Whether the loop at `axis` goes through the same values of `use` in every iteration.
  bool repeats(int use, int axis) const {
    return !changes(use, axis) && std::any_of(changes_.begin() + axis + 1, changes_.end(),
                                              [&](const std::vector<bool>& c) { return c[use]; });
  }

  /// Whether `use` is a load that skips elements along the innermost loop that moves it.
  bool is_strided_load(const Use& use) const {
    const auto moves = [&](sym::Symbol variable) { return use.offset.contains(variable); };
    const auto innermost = std::ranges::find_if(variables_.rbegin(), variables_.rend(), moves);
    return use.buffer && innermost != variables_.rend() &&
           pattern_along(use.offset, *innermost) == Pattern::Strided;
  }

 private:
  std::vector<sym::Symbol> variables_;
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

/// The loads of `trace` that the loop at `axis` repeats, and that each take shuffles.
std::vector<graph::Value> repeated_strided_loads(const Schedule& schedule, int stage,
                                                 const Trace& trace, int axis) {
  const Dependence dependence(schedule, stage, trace);
  std::vector<graph::Value> tensors;
  for (int use = 0; use < std::ssize(trace.uses); ++use) {
    if (dependence.repeats(use, axis) && dependence.is_strided_load(trace.uses[use]))
      tensors.push_back(trace.uses[use].value);
  }
  return tensors;
}

/// All that holding values in scratch memory could save.
bool repeats_much(const Schedule& schedule, int stage, const Trace& trace, int axis,
                  const Target& target) {
  const auto loads = std::ssize(repeated_strided_loads(schedule, stage, trace, axis));
  return repeated_work(schedule, stage, trace, axis) + loads * target.tuning.strided_load_work >=
         kCostlyWork;
}

/// Whether a window is small enough to hold. One that spans the repeating loop would save nothing.
bool is_worth_holding(const Schedule& schedule, int stage, int axis, graph::Value value,
                      const Window& window, const Target& target) {
  const sym::Symbol repeating = schedule[stage].axes[axis].variable;
  for (const Index& index : schedule.indices_read(stage, value)) {
    const auto moves = [&](const Expr& position) { return position.contains(repeating); };
    if (std::ranges::any_of(index, moves)) return false;
  }
  const Expr bytes = sym::product(window.extents) * size_of(schedule.graph()[value].dtype);
  return schedule.holds(target.tuning.largest_table_bytes - bytes);
}

/// Holds the slices that make a table's loads strided, as the parts of complex numbers do.
void hold_strided_slices(Schedule& schedule, int stage, int axis, const Target& target) {
  const graph::Graph& graph = schedule.graph();
  const auto strided_in = [&](const Schedule& each) {
    return repeated_strided_loads(each, stage, each.trace(stage), axis);
  };
  std::vector<graph::Value> tables = strided_in(schedule);
  const Anchor anchor = place_to_hold(schedule, stage, axis);
  for (const graph::Value value : graph.values() | std::views::reverse) {
    if (tables.empty() || !graph[value].is<graph::Slice>()) continue;
    graph::Value base = value;
    while (graph[base].is_view()) base = graph[base].operands[0];
    if (std::ranges::count(tables, base) == 0) continue;
    const std::optional<Window> window = schedule.window(value, anchor);
    if (!window || !is_worth_holding(schedule, stage, axis, value, *window, target)) continue;
    Schedule trial = schedule;
    trial.compute_at(value, anchor);
    std::vector<graph::Value> left = strided_in(trial);
    if (left.size() >= tables.size()) continue;
    schedule = std::move(trial);
    tables = std::move(left);
  }
}

}  // namespace

void tile_for_reuse(Schedule& schedule, int stage, int loops, const Target& target) {
  const Trace trace = schedule.trace(stage, Reductions::SeenThrough);
  const Dependence dependence(schedule, stage, trace);
  for (int axis = 0; axis < loops; ++axis) {
    const bool is_costly = repeats_much(schedule, stage, trace, axis, target);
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
    if (repeats_much(schedule, stage, trace, axis, target)) {
      repeats = repeats * schedule[stage].axes[axis].extent;
    }
  }
  if (repeats.is_constant() && repeats.constant_term() <= kMostUnrolledRepeats) return;

  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    if (!repeats_much(schedule, stage, trace, axis, target)) continue;
    const Anchor anchor = place_to_hold(schedule, stage, axis);
    for (const graph::Value value :
         repeated_results(trace, Dependence(schedule, stage, trace), axis)) {
      const std::optional<Window> window = schedule.window(value, anchor);
      if (window && is_worth_holding(schedule, stage, axis, value, *window, target)) {
        schedule.compute_at(value, anchor);
      }
    }
    if (target.tuning.strided_load_work > 0) hold_strided_slices(schedule, stage, axis, target);
    trace = schedule.trace(stage);
  }
}

}  // namespace frit::schedule
