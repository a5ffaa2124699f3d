#include "schedule/steps/rows.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/reuse.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

/// How many times over a stage may compute a reduction, as where a stencil reads neighbouring rows.
constexpr int64_t kMostRecomputation = 4;
constexpr int64_t kLongestShortExtent = 32;
/// From this cost on, a value is cheaper to store and load than to compute again.
constexpr int kWorthKeeping = 10;
/// Most machines round to bfloat16 by integer arithmetic.
constexpr int kCostOfRounding = 7;

/// Whether each iteration of the loop over `variable` reads another row of a reduction.
bool picks_row(const Use& use, const graph::Graph& graph, sym::Symbol variable) {
  const auto* scan = graph[use.value].as<graph::Scan>();
  bool picks = false;
  for (int axis = 0; axis < std::ssize(use.index); ++axis) {
    if (!use.index[axis].contains(variable)) continue;
    if (!sym::as_linear(use.index[axis], variable) || (scan != nullptr && scan->axis == axis)) {
      return false;
    }
    picks = true;
  }
  return picks;
}

int64_t example_row_length(const Schedule& schedule, Value value) {
  const graph::Node& node = schedule.graph()[value];
  if (const auto* scan = node.as<graph::Scan>()) return schedule.example(node.shape[scan->axis]);
  return schedule.example(sym::product(schedule.graph()[node.operands[0]].shape)) /
         schedule.example(sym::product(node.shape));
}

/// The load of the largest tensor of which `variable` picks rows.
std::optional<Use> largest_load(const Schedule& schedule, int stage, sym::Symbol variable) {
  const graph::Graph& graph = schedule.graph();
  int64_t largest = 0;
  std::optional<Use> found;
  const Trace trace = schedule.trace(stage, Reductions::SeenThrough);
  std::vector<bool> is_reduced(trace.uses.size());
  for (size_t k = trace.uses.size(); k-- > 0;) {
    const bool passes_on = is_reduced[k] || awaits_stage(trace.uses[k], graph);
    for (const int operand : trace.uses[k].operands)
      is_reduced[operand] = is_reduced[operand] || passes_on;
  }
  for (size_t k = 0; k < trace.uses.size(); ++k) {
    const Use& use = trace.uses[k];
    int64_t size = schedule.example(sym::product(graph[use.value].shape));
    // Of a tensor that no reduction reads, each iteration reads one element.
    if (!is_reduced[k]) size = std::min(size, example_iterations(schedule, stage));
    if (!use.buffer || size <= largest || !use.offset.contains(variable)) continue;
    largest = size;
    found = use;
  }
  return found;
}

/// If that tensor has those rows `distance` elements apart, the size of its elements.
std::optional<int> interleaves_rows(const Schedule& schedule, int stage, sym::Symbol variable,
                                    int64_t distance = 1) {
  const std::optional<Use> load = largest_load(schedule, stage, variable);
  const std::optional<sym::Linear> line =
      load ? sym::as_linear(load->offset, variable) : std::nullopt;
  if (!line || (line->slope != distance && line->slope != -distance)) return std::nullopt;
  return size_of(schedule.graph()[load->value].dtype);
}

/// For each node, how many reductions and scans are on the longest path to it, itself included.
std::vector<int> pass_numbers(const graph::Graph& graph) {
  std::vector<int> numbers(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    int& number = numbers[value.id];
    for (const Value operand : graph[value].operands)
      number = std::max(number, numbers[operand.id]);
    number += graph[value].is<graph::Reduce, graph::Scan>() ? 1 : 0;
  }
  return numbers;
}

bool computes_each_about_once(const Schedule& schedule, Value value, Anchor anchor) {
  const std::optional<Window> window = schedule.window(value, anchor);
  if (!window) return false;
  const auto example = [&](const Expr& expr) {
    return static_cast<double>(schedule.example(expr));
  };
  const graph::Shape& shape = schedule.graph()[value].shape;
  const sym::Scope outer = schedule.scope_at(anchor);
  double copies = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    copies *= std::min(example(window->extents[axis]) / example(shape[axis]), 1.0);
  }
  for (const sym::LoopRange& loop : outer.loops()) {
    copies *= static_cast<double>(outer.example_at_start(loop.end));
  }
  return copies <= kMostRecomputation;
}

Anchor anchor_for(const Schedule& schedule, int reader, const Use& use,
                  const std::set<sym::Symbol>& inside_tiles) {
  // A stage that fills scratch memory is inside a tile already.
  Anchor anchor{reader, 0};
  for (const Axis& axis : schedule[reader].axes) {
    if (schedule[reader].fills_scratch() || axis.binding != Binding::Serial ||
        inside_tiles.contains(axis.variable) || !picks_row(use, schedule.graph(), axis.variable)) {
      break;
    }
    ++anchor.depth;
  }
  // Then outwards, until the loop just outside picks rows, and few are computed twice.
  while (true) {
    const Stage& host = schedule[anchor.stage];
    if (anchor.depth == 0) {
      if (!host.anchor) return anchor;
      anchor = *host.anchor;
    } else if (picks_row(use, schedule.graph(), host.axes[anchor.depth - 1].variable) &&
               computes_each_about_once(schedule, use.value, anchor)) {
      return anchor;
    } else {
      --anchor.depth;
    }
  }
}

/// The cost of all that goes into `root` and changes along the rows.
int cost_along_rows(const Trace& trace, const graph::Graph& graph, const std::vector<bool>& changes,
                    int root) {
  std::vector<bool> needed(trace.uses.size());
  needed[root] = true;
  int total = 0;
  for (int use = root; use >= 0; --use) {
    if (!needed[use] || !changes[use]) continue;
    const graph::Node& node = graph[trace.uses[use].value];
    const bool rounds = node.applies(graph::Op::Cast) && node.dtype == DType::BFloat16;
    total += rounds && !trace.uses[use].buffer ? kCostOfRounding : cost(trace.uses[use], graph);
    for (const int operand : trace.uses[use].operands) needed[operand] = true;
  }
  return total;
}

}  // namespace

std::optional<RowLoops> find_row_loops(const Schedule& schedule, int stage) {
  std::vector<Use> reductions = schedule.trace(stage).uses;
  std::erase_if(reductions, [&](const Use& use) { return !awaits_stage(use, schedule.graph()); });
  if (reductions.empty()) return std::nullopt;

  std::vector<int> rows;
  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    const auto picks = [&](const Use& use) {
      return picks_row(use, schedule.graph(), schedule[stage].axes[axis].variable);
    };
    if (std::ranges::all_of(reductions, picks)) rows.push_back(axis);
  }
  if (rows.empty()) return RowLoops{};
  const Value first = reductions.front().value;
  return RowLoops{rows, first, example_row_length(schedule, first),
                  interleaves_rows(schedule, stage, schedule[stage].axes[rows.back()].variable)};
}

int put_rows_outermost(Schedule& schedule, int stage, std::vector<int> rows, RowTile tile,
                       std::set<sym::Symbol>& inside_tiles) {
  if (rows.empty()) return 0;
  const auto variable_of = [&](int axis) { return schedule[stage].axes[axis].variable; };
  int64_t room = tile.rows;
  for (int64_t taken = 1; room > 1 && !rows.empty();) {
    const int axis = rows.back();
    if (tile.must_interleave && !interleaves_rows(schedule, stage, variable_of(axis), taken)) break;
    const Expr extent = schedule[stage].axes[axis].extent;
    // A short extent that varies would otherwise take the whole tile.
    const bool is_short = !extent.is_constant() && !extent.varies() && taken == 1 &&
                          rows.size() > 1 && room > kLongestShortExtent &&
                          schedule.holds(kLongestShortExtent - 1 - extent);
    const int64_t most = extent.as_constant().value_or(is_short ? kLongestShortExtent : room + 1);
    if (most > room) {
      schedule.split(stage, axis, power_of_two_below(room));
      inside_tiles.insert(variable_of(axis + 1));
      break;
    }
    inside_tiles.insert(variable_of(axis));
    room /= most;
    taken *= most;
    rows.pop_back();
  }

  // A short tile's extent needs the loop over tiles outside it, whatever that one picks.
  const std::vector<Axis>& axes = schedule[stage].axes;
  for (int axis = schedule[stage].rank() - 1; axis >= 0; --axis) {
    const auto needs = [&](int row) { return axes[row].extent.contains(axes[axis].variable); };
    if (std::ranges::any_of(rows, needs)) rows.push_back(axis);
  }
  NamedLoops(schedule, stage).move_outermost([&](int axis) {
    return std::ranges::count(rows, axis) > 0;
  });
  return static_cast<int>(std::set(rows.begin(), rows.end()).size());
}

void compute_rows_together(Schedule& schedule, int stage,
                           const std::set<sym::Symbol>& inside_tiles) {
  const std::vector<Axis> axes = schedule[stage].axes;
  const auto tile = std::ranges::find_if(
      axes, [&](const Axis& axis) { return inside_tiles.contains(axis.variable); });
  if (axes.end() - tile < 2) return;
  const Trace trace = schedule.trace(stage);
  const std::vector<bool> by_row = changes_with(trace, schedule.graph(), tile->variable);
  const std::vector<bool> along_row = changes_with(trace, schedule.graph(), axes.back().variable);
  std::set<Value, std::greater<>> values;
  for (size_t user = 0; user < trace.uses.size(); ++user) {
    for (const int use : trace.uses[user].operands) {
      if (along_row[user] && !along_row[use] &&
          cost_along_rows(trace, schedule.graph(), by_row, use) >= kCostlyWork) {
        values.insert(trace.uses[use].value);
      }
    }
  }
  const Anchor anchor = place_to_hold(schedule, stage, static_cast<int>(tile - axes.begin()));
  for (const Value value : values) {
    const std::optional<Window> window = schedule.window(value, anchor);
    if (window && schedule.holds(kRowTileElements - sym::product(window->extents))) {
      schedule.compute_at(value, anchor);
    }
  }
}

std::optional<int> add_next_pass(Schedule& schedule, const std::set<sym::Symbol>& inside_tiles) {
  const std::vector<int> pass_of = pass_numbers(schedule.graph());
  std::vector<std::pair<int, Use>> waiting;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    for (Use& use : schedule.trace(stage).uses) {
      if (awaits_stage(use, schedule.graph())) waiting.emplace_back(stage, std::move(use));
    }
  }
  if (waiting.empty()) return std::nullopt;
  const auto pass = [&](const auto& entry) { return pass_of[entry.second.value.id]; };
  const Value value = std::ranges::max(waiting, {}, pass).second.value;

  // The outermost place serves every reader inside it.
  std::vector<Anchor> anchors;
  std::set<Value> peers;
  for (const auto& [reader, use] : waiting) {
    if (use.value == value) {
      anchors.push_back(anchor_for(schedule, reader, use, inside_tiles));
    } else if (pass_of[use.value.id] == pass_of[value.id]) {
      peers.insert(use.value);
    }
  }
  const auto loops_outside = [&](Anchor anchor) {
    return schedule.scope_at(anchor).loops().size();
  };
  const int stage = schedule.compute_at(value, std::ranges::min(anchors, {}, loops_outside));
  for (const Value peer : peers) {
    if (schedule.graph()[peer].is<graph::Reduce>()) schedule.compute_with(peer, stage);
  }
  return stage;
}

void keep_for_later_passes(Schedule& schedule, int stage, const Target& target) {
  const graph::Graph& graph = schedule.graph();
  const graph::Node& node = graph[schedule[stage].results.front().tensor];
  const Expr bytes = iterations_from(schedule, stage, 0) * size_of(node.dtype);
  if (!node.is<graph::Reduce>() || !schedule.holds(target.tuning.largest_table_bytes - bytes))
    return;
  std::set<Value> computed_later;
  for (const int other : schedule.stages_within(schedule[stage].anchor.value())) {
    if (other == stage) continue;
    for (const Use& use : schedule.trace(other).uses) {
      if (!use.operands.empty()) computed_later.insert(use.value);
    }
  }

  const Trace trace = schedule.trace(stage);
  const std::vector<bool> changes =
      changes_with(trace, graph, schedule[stage].axes.back().variable);
  std::vector<bool> is_open(trace.uses.size());
  for (const int root : trace.roots) is_open[root] = true;
  for (int k = static_cast<int>(trace.uses.size()) - 1; k >= 0; --k) {
    const Use& use = trace.uses[k];
    if (!is_open[k]) continue;
    const graph::Node& kept = graph[use.value];
    const bool widens = kept.applies(graph::Op::Cast) && !use.operands.empty() &&
                        size_of(kept.dtype) > size_of(graph[kept.operands[0]].dtype);
    if (computed_later.contains(use.value) && !widens &&
        use.index == schedule[stage].results[0].element.index &&
        cost_along_rows(trace, graph, changes, k) >= kWorthKeeping &&
        schedule.compute_with(use.value, stage)) {
      continue;
    }
    for (const int operand : use.operands) is_open[operand] = true;
  }
}

}  // namespace frit::schedule
