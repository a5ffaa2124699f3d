#include "api/definition.h"

#include <utility>

namespace frit::api {
namespace {

std::vector<bool> find_needed(const graph::Graph& graph) {
  std::vector<bool> needed(graph.size());
  for (const graph::Output& output : graph.outputs()) needed[output.value.id] = true;
  for (graph::Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    if (!needed[value.id]) continue;
    for (const graph::Value operand : graph[value].operands) needed[operand.id] = true;
  }
  return needed;
}

std::vector<int64_t> declared_extents(const graph::Shape& shape) {
  std::vector<int64_t> extents;
  for (const sym::Expr& extent : shape) extents.push_back(extent.as_constant().value_or(-1));
  return extents;
}

}  // namespace

graph::Graph live_part(const graph::Graph& graph) {
  const std::vector<bool> needed = find_needed(graph);
  graph::Graph live;
  std::vector<graph::Value> copies(graph.size());
  for (graph::Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    // Every input is declared again, in order, so the symbols keep their numbers.
    if (node.is<graph::TensorInput>()) {
      copies[value.id] = live.add_tensor_input(node.dtype, declared_extents(node.shape));
    } else if (node.is<graph::ScalarInput>()) {
      copies[value.id] = live.add_scalar_input(node.dtype);
    } else if (needed[value.id]) {
      std::vector<graph::Value> operands = node.operands;
      for (graph::Value& operand : operands) operand = copies[operand.id];
      copies[value.id] = live.add(node.operation, std::move(operands), node.label);
    }
  }
  for (const graph::Output& output : graph.outputs()) {
    live.add_output({copies[output.value.id], output.axis_order});
  }
  return live;
}

}  // namespace frit::api
