// The first stages of a schedule, and the questions that can be asked of one.

#include "schedule/schedule.h"

#include <algorithm>
#include <map>
#include <utility>

#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"

namespace frit::schedule {
namespace {

using graph::Value;

/// Labels the nodes so that two have one label if they are computed from the same elements. A
/// broadcast operand is small and does not count.
std::vector<int> families(const graph::Graph& graph) {
  std::vector<int> parent = natural_order(graph.size());
  const auto root = [&](int id) {
    while (parent[id] != id) id = parent[id] = parent[parent[id]];
    return id;
  };
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    for (const Value operand : graph[value].operands) {
      if (graph[operand].rank() == 0 || graph[operand].is<graph::Broadcast>()) continue;
      parent[root(value.id)] = root(operand.id);
    }
  }
  for (int id = 0; id < graph.size(); ++id) parent[id] = root(id);
  return parent;
}

}  // namespace

Schedule::Schedule(const Segment& segment, sym::Assumptions& assumptions)
    : segment_(&segment), assumptions_(&assumptions) {
  const std::vector<int> family = families(graph());
  std::map<std::pair<int, graph::Shape>, int> stage_of;
  for (int position = 0; const graph::Output& output : graph().outputs()) {
    const graph::Shape& shape = graph()[output.value].shape;
    const auto [place, is_new] =
        stage_of.try_emplace({family[output.value.id], shape}, stage_count());
    Stage& stage = is_new ? stages_.emplace_back() : stages_[place->second];
    Index index = is_new ? add_axes(stage, shape) : stage.results.front().element.index;
    const std::vector<int> order = output.axis_order.value_or(natural_order(shape.size()));
    stage.results.push_back({{output.value, std::move(index)},
                             {{Buffer::Kind::Output, position++}, dense_strides(shape, order)}});
  }
}

Index Schedule::add_axes(Stage& stage, const graph::Shape& extents) {
  Index index(extents.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    stage.axes.push_back({new_variable(), extents[axis]});
    index[axis] = stage.axes.back().variable;
  }
  return index;
}

std::vector<int> Schedule::stages_at(Anchor anchor) const {
  std::vector<int> found;
  for (int stage = 0; stage < stage_count(); ++stage) {
    if (stages_[stage].anchor == anchor) found.push_back(stage);
  }
  // Scratch is filled first, and a tensor before those that are computed from it.
  std::ranges::stable_sort(found, {}, [&](int stage) {
    return stages_[stage].fills_scratch() ? stages_[stage].results[0].element.value.id
                                          : graph().size();
  });
  return found;
}

std::vector<int> Schedule::stages_within(Anchor anchor) const {
  std::vector<int> found = {anchor.stage};
  for (size_t next = 0; next < found.size(); ++next) {
    for (int stage = 0; stage < stage_count(); ++stage) {
      const std::optional<Anchor>& place = stages_[stage].anchor;
      if (place && place->stage == found[next] && (next > 0 || place->depth >= anchor.depth)) {
        found.push_back(stage);
      }
    }
  }
  return found;
}

std::vector<Axis> Schedule::loops_around(int stage) const {
  std::vector<Axis> loops;
  if (const std::optional<Anchor>& anchor = stages_[stage].anchor) {
    loops = loops_around(anchor->stage);
    loops.resize(loops.size() - stages_[anchor->stage].rank() + anchor->depth);
  }
  loops.insert(loops.end(), stages_[stage].axes.begin(), stages_[stage].axes.end());
  return loops;
}

sym::Scope Schedule::scope_at(Anchor anchor) const {
  const Stage& stage = stages_[anchor.stage];
  sym::Scope scope = stage.anchor ? scope_at(*stage.anchor) : sym::Scope(*assumptions_);
  for (const Axis& axis : std::span(stage.axes).first(anchor.depth)) {
    scope = scope.with_loop({axis.variable, 0, axis.extent});
  }
  return scope;
}

sym::Scope Schedule::scope_of_body(int stage, sym::Scope scope) const {
  const sym::Scope whole = scope_at({stage, stages_[stage].rank()});
  for (const sym::LoopRange& loop : whole.loops()) {
    if (std::ranges::count(scope.loops(), loop.variable, &sym::LoopRange::variable) == 0) {
      scope = scope.with_loop(loop);
    }
  }
  return scope;
}

std::vector<Result> Schedule::unrolled_results(int stage, const sym::Scope& scope) const {
  std::vector<Result> results = stages_[stage].results;
  for (const Axis& axis : stages_[stage].axes) {
    if (axis.binding != Binding::Unroll) continue;
    std::vector<Result> copies;
    for (const Result& result : results) {
      for (int64_t trip = 0; trip < axis.extent.constant_term(); ++trip) {
        sym::Substitution fix(axis.variable, trip);
        for (sym::Expr& position : copies.emplace_back(result).element.index) {
          position = fix(position);
        }
      }
    }
    results = std::move(copies);
  }
  for (Result& result : results) {
    for (sym::Expr& position : result.element.index) position = sym::simplify(position, scope);
  }
  return results;
}

Trace Schedule::trace(int stage, const sym::Scope& scope) const {
  std::map<Value, Placement> memory;
  for (int position = 0; const Value input : graph().inputs()) {
    if (graph()[input].is<graph::TensorInput>()) {
      memory[input] = {{Buffer::Kind::Input, position}, segment_->input_strides[position]};
    }
    ++position;
  }
  for (const int source : stages_[stage].sources) {
    const Result& held = stages_[source].results.front();
    memory[held.element.value] = held.placement;
  }
  std::vector<Element> elements;
  for (Result& result : unrolled_results(stage, scope)) {
    elements.push_back(std::move(result.element));
  }
  return schedule::trace(graph(), memory, elements, scope);
}

}  // namespace frit::schedule
