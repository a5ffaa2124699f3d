#include "segment/reductions/row_values.h"

namespace frit::segment {
namespace {

graph::Shape without_ones(graph::Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool only_renames(const graph::Graph& graph, const graph::Node& node) {
  if (node.applies(graph::Op::Cast)) {
    return is_floating(node.dtype) && is_floating(graph[node.operands[0]].dtype);
  }
  return node.is<graph::Reshape, graph::Broadcast>() &&
         without_ones(node.shape) == without_ones(graph[node.operands[0]].shape);
}

}  // namespace

std::optional<RowShift> find_row_shift(const graph::Graph& graph, graph::Value difference,
                                       const std::vector<int>& axes) {
  const graph::Node& node = graph[difference];
  if (!node.applies(graph::Op::Sub) || !graph[node.operands[1]].is<graph::Broadcast>()) {
    return std::nullopt;
  }
  const RowShift shift{node.operands[0], graph[node.operands[1]].operands[0]};
  graph::Shape reduced = node.shape;
  for (const int axis : axes) reduced[axis] = 1;
  return graph[shift.by].shape == reduced ? std::optional(shift) : std::nullopt;
}

graph::Value before_renaming(const graph::Graph& graph, graph::Value value) {
  while (only_renames(graph, graph[value])) value = graph[value].operands[0];
  return value;
}

}  // namespace frit::segment
