#include "graph/memory.h"

namespace frit::graph {

std::optional<Value> base_of(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (node.is<Scatter, UpdateSlice>()) return node.operands[0];
  if (const auto* result = node.as<LoopResult>()) {
    const Node& loop = graph[node.operands[0]];
    if (loop.as<Loop>()->updates_in_place(result->position)) return loop.operands[result->position];
  }
  return std::nullopt;
}

std::vector<int> written_operands(const Node& node) {
  if (node.is<Scatter, UpdateSlice>()) return {0};
  std::vector<int> positions;
  const auto* loop = node.as<Loop>();
  for (int k = 0; loop != nullptr && k < loop->carried_count(); ++k) {
    if (loop->updates_in_place(k)) positions.push_back(k);
  }
  return positions;
}

Value first_base(const Graph& graph, Value value) {
  while (const std::optional<Value> base = base_of(graph, value)) value = *base;
  return value;
}

bool is_row_major(const Node& first_base) {
  const auto* boundary = first_base.as<Boundary>();
  return boundary != nullptr ? boundary->is_row_major
                             : first_base.is<Sort, Collective, LoopResult>();
}

std::optional<Value> collective_behind(const Graph& graph, Value value) {
  if (graph[value].is<Reshape>()) value = graph[value].operands[0];
  return graph[value].is<Collective>() ? std::optional(value) : std::nullopt;
}

std::optional<sym::Expr> fixed_start(const Node& start) {
  if (const auto* size = start.as<SizeValue>()) return size->value;
  if (const auto* constant = start.as<Constant>()) {
    return std::get<int64_t>(constant->value.number());
  }
  return std::nullopt;
}

std::vector<Start> unclamped_starts(const Graph& graph, const Node& node) {
  if (const auto* slice = node.as<DynamicSlice>(); slice != nullptr && !slice->clamps) {
    return {{node.operands[1], graph[node.operands[0]].shape[slice->axis] - slice->extent}};
  }
  std::vector<Start> starts;
  if (const auto* update = node.as<UpdateSlice>(); update != nullptr && !update->clamps) {
    const Shape& part = graph[node.operands[1]].shape;
    for (int axis = 0; axis < node.rank(); ++axis) {
      starts.push_back({node.operands[2 + axis], node.shape[axis] - part[axis]});
    }
  }
  return starts;
}

std::vector<Start> checked_starts(const Graph& graph, const Node& node) {
  std::vector<Start> starts = unclamped_starts(graph, node);
  std::erase_if(starts,
                [&](const Start& start) { return fixed_start(graph[start.value]).has_value(); });
  return starts;
}

}  // namespace frit::graph
