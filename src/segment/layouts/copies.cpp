#include "segment/layouts/copies.h"

#include <algorithm>
#include <ranges>

#include "graph/windows.h"
#include "schedule/ir/epilogue.h"
#include "schedule/ir/segment.h"
#include "segment/strides.h"

namespace frit::segment {

Sizes Copies::strides(Value value) {
  guess_more_strides(example, input_strides_, strides_);
  return strides_[value.id];
}

void Copies::note_order(Value value, const std::vector<int>& order) {
  guess_more_strides(example, input_strides_, strides_);
  strides_[value.id] = example_strides(example, value, order);
}

bool Copies::is_padded(Value value) const {
  while (schedule::passes_to_product(graph[value])) value = graph[value].operands[0];
  return graph::padded_tensor(graph, graph[value]).has_value();
}

Value Copies::without_own_padding(Value image) const {
  Value inside = image;
  // Along an axis where the window has one element, it has become a slice and a reshape.
  while (graph[inside].is<graph::Slice, graph::Reshape>()) inside = graph[inside].operands[0];
  const auto* cat = graph[inside].as<graph::Cat>();
  const std::optional<Value> tensor = graph::padded_tensor(graph, graph[inside]);
  return tensor && cat->is_implicit ? without_own_padding(*tensor) : image;
}

Value Copies::replacing(Value value, Value part, Value copy) {
  std::vector<Value> path;
  while (value != part) {
    const Node& node = graph[path.emplace_back(value)];
    value = graph::padded_tensor(graph, node).value_or(node.operands[0]);
  }
  for (const Value next : path | std::views::reverse) {
    Node node = graph[next];
    std::ranges::replace(node.operands, std::exchange(part, next), copy);
    copy = graph.add(node.operation, node.operands);
  }
  return copy;
}

Value Copies::stored(Value value, graph::Boundary boundary) {
  const auto [copy, is_new] = stored_.try_emplace({value, boundary});
  if (is_new) copy->second = graph.add(boundary, {value});
  return copy->second;
}

Value Copies::stored_with_last(Value value, int axis) {
  const Node node = graph[value];
  if (node.is<graph::Broadcast>() && graph[node.operands[0]].rank() == node.rank())
    return graph.broadcast(stored_with_last(node.operands[0], axis), node.shape);
  const auto [restored, is_new] = moved_.try_emplace({value, axis});
  if (!is_new) return restored->second;
  std::vector<int> there = schedule::natural_order(node.rank());
  std::vector<int> back = there;
  std::rotate(there.begin() + axis, there.begin() + axis + 1, there.end());
  std::rotate(back.begin() + axis, back.end() - 1, back.end());
  const Value copy = stored(graph.add(graph::Permute{there}, {value}));
  return restored->second = graph.add(graph::Permute{back}, {copy});
}

}  // namespace frit::segment
