// The first stages of a schedule, and the questions that can be asked of one.

#include "schedule/ir/schedule.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/disjoint_sets.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"

namespace frit::schedule {
namespace {

using graph::Value;

/// Groups the nodes that are computed from the same elements. A broadcast operand is small and does
/// not count.
DisjointSets families_of(const Segment& segment) {
  const graph::Graph& graph = segment.graph;
  DisjointSets families(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    for (const Value operand : graph[value].operands) {
      const bool is_scalar_operand = graph[operand].rank() == 0 && graph[value].rank() != 0;
      if (!is_scalar_operand && !graph[operand].is<graph::Broadcast>())
        families.join(value.id, operand.id);
    }
  }
  for (const auto& [output, input] : segment.overwrites) {
    families.join(graph.outputs()[output].value.id, graph.inputs()[input].id);
  }
  return families;
}

}  // namespace

Schedule::Schedule(const Segment& segment, sym::Assumptions& assumptions)
    : segment_(&segment), assumptions_(&assumptions) {
  if (start_from_chain() || start_from_products()) return;
  DisjointSets families = families_of(segment);
  std::map<std::pair<int, graph::Shape>, int> stage_of;
  for (int position = 0; position < std::ssize(graph().outputs()); ++position) {
    const graph::Output& output = graph().outputs()[position];
    const graph::Node& node = graph()[output.value];
    if (const auto* scatter = node.as<graph::Scatter>()) {
      Stage& stage = stages_.emplace_back();
      const Index index = add_axes(stage, graph()[node.operands[2]].shape, scatter->axis);
      Result& update = stage.results.emplace_back(output_result(position, index));
      update.element.value = node.operands[2];
      update.kind = Result::Scatter{scatter->combiner, scatter->axis};
      continue;
    }
    const auto [place, is_new] =
        stage_of.try_emplace({families.find(output.value.id), node.shape}, stage_count());
    Stage& stage = is_new ? stages_.emplace_back() : stages_[place->second];
    const Index index = is_new ? add_axes(stage, node.shape) : stage.results.front().destination;
    stage.results.push_back(output_result(position, index));
  }
}

Result Schedule::output_result(int position, const Index& index) const {
  const graph::Output& output = graph().outputs()[position];
  const graph::Node& node = graph()[output.value];
  const auto fixed = segment_->output_strides.find(position);
  const Placement placement{
      {Buffer::Kind::Output, position},
      fixed != segment_->output_strides.end()
          ? fixed->second
          : dense_strides(node.shape, output.axis_order.value_or(natural_order(node.rank())))};
  return {output.value, {output.value, index}, index, {placement, node.dtype}};
}

Index Schedule::add_axes(Stage& stage, const graph::Shape& extents, std::optional<int> sequential) {
  Index index(extents.size());
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if (extents[axis] == 1) continue;
    const Role role = axis == sequential ? Role::Sequential : Role::Parallel;
    stage.axes.push_back({new_variable(), extents[axis], role});
    index[axis] = stage.axes.back().variable;
  }
  return index;
}

std::vector<int> Schedule::stages_at(Anchor anchor) const {
  std::vector<int> found;
  for (int stage = 0; stage < stage_count(); ++stage) {
    if (stages_[stage].anchor == anchor) found.push_back(stage);
  }
  // Scratch is filled first, and a stage is added after those that read it.
  std::ranges::sort(found, {},
                    [&](int stage) { return stages_[stage].fills_scratch() ? -stage : stage; });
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

std::optional<int> Schedule::spanned_host(int stage) const {
  if (!stages_[stage].spans_host) return std::nullopt;
  const int host = stages_[stage].anchor.value().stage;
  return stages_[stage].spans_outer_host ? stages_[host].anchor.value().stage : host;
}

bool Schedule::outlasts_host_loop(int stage, const Result& result) const {
  if (!stages_[stage].spans_host) return false;
  const Axis& loop = stages_[stages_[stage].anchor.value().stage].axes.back();
  return result.combiner() || !result.layout.origin.contains(loop.variable);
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
      for (int64_t iteration = 0; iteration < axis.extent.constant_term(); ++iteration) {
        sym::Substitution fix(axis.variable, iteration);
        copies.emplace_back(result).map_indices(std::ref(fix));
      }
    }
    results = std::move(copies);
  }
  for (Result& result : results) {
    result.map_indices([&](const sym::Expr& position) { return sym::simplify(position, scope); });
  }
  return results;
}

bool Schedule::is_gone_for(int reader, Anchor anchor, const Result& held) const {
  const bool moves_with_loop =
      anchor.depth > 0 &&
      held.layout.origin.contains(stages_[anchor.stage].axes[anchor.depth - 1].variable);
  return moves_with_loop && std::ranges::count(stages_within(anchor), reader) == 0;
}

std::map<Value, Placement> Schedule::held_for(int stage) const {
  std::map<Value, Placement> memory;
  for (const int source : stages_[stage].sources) {
    for (const Result& held : stages_[source].results) {
      if (stages_[source].spans_host && is_gone_for(stage, stages_[source].anchor.value(), held))
        continue;
      // A later stage's window leaves out the readers that an earlier one serves.
      memory.try_emplace(held.is_partial() ? held.element.value : held.tensor, held.layout);
    }
  }
  return memory;
}

Trace Schedule::trace_operand(int stage, GemmAxis which, const sym::Scope& scope) const {
  const std::array element = {unrolled_results(stage, scope).front().operand(which)};
  return schedule::trace(segment(), held_for(stage), element, scope, Reductions::Opaque);
}

Trace Schedule::trace(int stage, const sym::Scope& scope, Reductions reductions,
                      const std::map<Value, Placement>& memory) const {
  const std::vector<Result> results = unrolled_results(stage, scope);
  std::vector<Element> elements;
  for (const Result& result : results) {
    elements.push_back(result.element);
    if (const auto* contract = result.as<Result::Contract>()) elements.push_back(contract->factor);
  }
  for (const Result& result : results) {
    if (result.is<Result::Scatter>()) elements.push_back({result.tensor, result.element.index});
  }
  return schedule::trace(segment(), memory, elements, scope, reductions);
}

}  // namespace frit::schedule
