#include "api/builder/definition.h"

#include <algorithm>
#include <utility>

#include "distributed/world.h"
#include "graph/passes/arguments.h"
#include "support/fail.h"

namespace frit::api {

void Definition::enclose(graph::Value first) {
  enclosed.resize(graph.size());
  for (graph::Value value = first; value.id < graph.size(); ++value.id) {
    enclosed[value.id] = !graph[value].is<graph::TensorInput, graph::ScalarInput>();
  }
}

void require_no_open_loop(const Definition& definition, std::string_view name) {
  if (definition.open_loops.empty()) return;
  fail("{}: the body of a loop cannot add an output; carry the value out of the loop", name);
}

namespace {

graph::Rewritten needed_part(const Definition& definition, Views views) {
  const graph::Graph& graph = definition.graph;
  const std::vector<bool> needed = graph::needed_nodes(graph, definition.enclosed);
  graph::Graph live;
  std::vector<graph::Value> copies(graph.size());
  // Every input is declared again, in order, so the symbols keep their numbers.
  for (const graph::Value input : graph.inputs()) {
    const graph::Node& node = graph[input];
    copies[input.id] = node.is<graph::TensorInput>()
                           ? live.add_tensor_input(node.dtype, graph::declared_extents(node.shape))
                           : live.add_scalar_input(node.dtype);
  }
  for (graph::Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    if (!needed[value.id] || node.is<graph::TensorInput, graph::ScalarInput>()) continue;
    std::vector<graph::Value> operands = node.operands;
    for (graph::Value& operand : operands) operand = copies[operand.id];
    copies[value.id] = value == definition.seed
                           ? live.add_scalar_input(node.dtype)
                           : live.add(node.operation, std::move(operands), node.label);
  }
  std::vector<graph::Output> outputs = graph.outputs();
  std::ranges::stable_partition(outputs, [](const auto& output) { return !output.updates; });
  for (graph::Output& output : outputs) {
    output.value = copies[output.value.id];
    if (views == Views::Copied) output.may_be_view = false;
    live.add_output(std::move(output));
  }
  return {std::move(live), std::move(copies)};
}

graph::Partitioned own_part(const Definition& definition, const graph::Rewritten& needed) {
  graph::Annotations annotations{definition.annotations.value().mesh};
  for (const auto& [value, sharding] : definition.annotations.value().shardings) {
    if (needed.images[value.id].id >= 0) annotations.shardings[needed.images[value.id]] = sharding;
  }
  const bool draws = needed.graph.inputs().size() > definition.graph.inputs().size();
  return graph::partition(needed.graph, annotations, distributed::ranks().rank,
                          draws ? std::optional(needed.graph.inputs().back()) : std::nullopt);
}

}  // namespace

graph::Rewritten live_part(const Definition& definition, Views views) {
  graph::Rewritten needed = needed_part(definition, views);
  if (!definition.annotations) return needed;
  graph::Rewritten part = own_part(definition, needed).part;
  part.images = part.images_of(needed.images);
  return part;
}

std::vector<Sharding> output_shardings(const Definition& definition) {
  if (!definition.annotations) return {};
  return own_part(definition, needed_part(definition, Views::Copied)).shardings;
}

}  // namespace frit::api
