#include "schedule/gpu/rows.h"

#include <algorithm>
#include <map>
#include <vector>

#include "schedule/gpu/teams.h"
#include "schedule/ir/access.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

/// Whether a team's registers can hold a running sum for each of so many columns.
bool fits_registers(const Schedule& schedule, const Expr& columns, const Gpu& gpu) {
  return schedule.holds(largest_team(gpu) * kUsualElementsInThread - columns);
}

/// Whether a stage reads reductions, and they are all in blocks, or else none is.
bool awaits_only(const Schedule& schedule, int stage, bool blocked) {
  bool awaits = false;
  for (const Use& use : schedule.trace(stage).uses) {
    if (!awaits_stage(use, schedule.graph())) continue;
    const auto* reduce = schedule.graph()[use.value].as<graph::Reduce>();
    if (reduce == nullptr || reduce->blocks.has_value() != blocked) return false;
    awaits = true;
  }
  return awaits;
}

/// The last of the views through which alone `input` is read. Its window has no unread elements.
Value narrowest_view(const graph::Graph& graph, Value input) {
  while (true) {
    std::set<Value> users;
    for (Value value{input.id + 1}; value.id < graph.size(); ++value.id) {
      if (std::ranges::count(graph[value].operands, input) != 0) users.insert(value);
    }
    if (users.size() != 1 ||
        std::ranges::count(graph.outputs(), input, &graph::Output::value) != 0 ||
        !graph[*users.begin()].is<graph::Reshape, graph::Permute, graph::Slice>()) {
      return input;
    }
    input = *users.begin();
  }
}

/// The large inputs of which several of the stages at `anchor` read much, largest first.
std::vector<int> inputs_read_again(const Schedule& schedule, Anchor anchor) {
  std::vector<Access> loads;
  std::map<int, std::map<int, int64_t>> bytes_by_stage;
  for (const int stage : schedule.stages_within(anchor)) {
    for (const Access& access : accesses(schedule, stage)) {
      if (access.buffer.kind != Buffer::Kind::Input) continue;
      loads.push_back(access);
      bytes_by_stage[access.buffer.position][stage] += access.bytes;
    }
  }
  if (loads.empty()) return {};
  std::ranges::stable_sort(loads, std::greater(), &Access::bytes);
  std::vector<int> inputs;
  for (const Access& load : large_ones(loads)) {
    const int input = load.buffer.position;
    const auto reads_much = [&](const auto& entry) { return 2 * entry.second >= load.bytes; };
    if (std::ranges::count_if(bytes_by_stage[input], reads_much) > 1 &&
        std::ranges::count(inputs, input) == 0) {
      inputs.push_back(input);
    }
  }
  return inputs;
}

}  // namespace

std::set<int> nest_rows_in_column_sums(Schedule& schedule, const Gpu& gpu,
                                       std::set<sym::Symbol>& inside_tiles) {
  std::set<int> hosts;
  for (int sums = 0; sums < schedule.stage_count(); ++sums) {
    const int depth = schedule[sums].rank() - 1;
    if (depth < 1 || !awaits_only(schedule, sums, true)) continue;
    for (int rows = 0; rows < schedule.stage_count(); ++rows) {
      const Axis columns = schedule[sums].axes.back();
      if (schedule[rows].anchor || schedule[rows].rank() < depth + 2 ||
          schedule.common_depth(rows, sums) != depth ||
          schedule[rows].axes.back().extent != columns.extent ||
          !awaits_only(schedule, rows, false) || !fits_registers(schedule, columns.extent, gpu)) {
        continue;
      }
      schedule.share_loops(rows, {sums, depth});
      inside_tiles.insert(columns.variable);
      hosts.insert(sums);
      break;
    }
  }
  return hosts;
}

void sum_columns_along_rows(Schedule& schedule, int stage, const Gpu& gpu) {
  const std::vector<Axis>& axes = schedule[stage].axes;
  if (std::ranges::count(axes, Role::Parallel, &Axis::role) != 1) return;
  const Expr columns = std::ranges::find(axes, Role::Parallel, &Axis::role)->full_extent();
  for (const int host : schedule.stages_at(schedule[stage].anchor.value())) {
    if (!schedule[host].fills_scratch() && fits_registers(schedule, columns, gpu) &&
        schedule.reduce_across(stage, host)) {
      return;
    }
  }
}

void hold_rows(Schedule& schedule, const Target& target) {
  const graph::Graph& graph = schedule.graph();
  std::vector<Anchor> anchors;
  for (const Stage& stage : schedule.stages()) {
    if (stage.fills_scratch() && stage.combines() &&
        std::ranges::count(anchors, stage.anchor.value()) == 0) {
      anchors.push_back(*stage.anchor);
    }
  }
  Expr held;
  for (const Anchor anchor : anchors) {
    for (const int input : inputs_read_again(schedule, anchor)) {
      const Value row = narrowest_view(graph, graph.inputs()[input]);
      const std::optional<Window> window = schedule.window(row, anchor);
      if (!window) continue;
      // A window that is not a tight box would load what no pass needs.
      const Expr elements = sym::product(window->extents);
      const auto covers = [&](int stage) {
        const int first = stage == anchor.stage ? anchor.depth : 0;
        return example_iterations(schedule, stage, first) >= schedule.example(elements);
      };
      const Expr bytes = held + elements * size_of(graph[row].dtype);
      if (std::ranges::any_of(schedule.stages_within(anchor), covers) &&
          schedule.holds(target.tuning.largest_table_bytes - bytes)) {
        schedule.compute_at(row, anchor);
        held = bytes;
      }
    }
  }
}

}  // namespace frit::schedule
