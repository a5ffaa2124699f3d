#include "graph/windows.h"

#include <algorithm>
#include <ranges>
#include <span>

namespace frit::graph {
namespace {

bool only_moves(const Node& node) { return node.is_view() || node.applies(Op::Cast); }

}  // namespace

std::optional<Value> padded_tensor(const Graph& graph, const Node& node) {
  if (!node.is<Cat>()) return std::nullopt;
  std::vector<Value> tensors = node.operands;
  std::erase_if(tensors, [&](Value piece) {
    return graph[piece].is<Broadcast>() && graph[graph[piece].operands[0]].rank() == 0;
  });
  return tensors.size() == 1 ? std::optional(tensors[0]) : std::nullopt;
}

Value behind_padding(const Graph& graph, Value value) {
  while (true) {
    const Node& node = graph[value];
    const std::optional<Value> next =
        only_moves(node) ? node.operands[0] : padded_tensor(graph, node);
    if (!next) return value;
    value = *next;
  }
}

std::optional<Value> unfolded_tensor(const Graph& graph, Value value) {
  std::optional<Value> found;
  for (; only_moves(graph[value]); value = graph[value].operands[0]) {
    if (graph[value].is<Unfold>()) found = graph[value].operands[0];
  }
  return found;
}

std::vector<bool> find_window_reductions(const Graph& graph) {
  // For each node, how many elements its last axes have that run through windows.
  std::vector<int64_t> taps;
  std::vector<bool> found;
  for (const Node& node : graph.nodes()) {
    int64_t inherited = 1;
    for (const Value operand : node.operands) inherited = std::max(inherited, taps[operand.id]);
    if (node.is<Unfold>()) inherited *= node.shape.back().constant_term();
    const bool keeps = node.is<Unfold, Elementwise, Reshape, Broadcast, Slice>();
    taps.push_back(keeps ? inherited : 1);

    const auto* reduce = node.as<Reduce>();
    bool is_found = reduce != nullptr && !reduce->blocks && inherited > 1;
    if (is_found) {
      const std::span<const sym::Expr> before = graph[node.operands[0]].shape;
      const size_t first = reduce->axes.front();
      is_found = sym::product(before.subspan(first)) == inherited &&
                 sym::product(std::span(node.shape).subspan(first)) == 1;
    }
    found.push_back(is_found);
  }
  return found;
}

std::vector<bool> find_products_among_windows(const Graph& graph) {
  std::vector<bool> is_unfolded(graph.size());
  std::vector<bool> found(graph.size());
  for (const Value value : graph.values() | std::views::reverse) {
    const Node& node = graph[value];
    const auto has_windows = [&](Value operand) {
      return unfolded_tensor(graph, operand).has_value();
    };
    found[value.id] = node.is<Matmul>() &&
                      (is_unfolded[value.id] || std::ranges::any_of(node.operands, has_windows));
    const bool passes_on = node.is_view() || node.is<Elementwise, Cat, Boundary>();
    if (!node.is<Unfold>() && !(passes_on && is_unfolded[value.id])) continue;
    for (const Value operand : node.operands) is_unfolded[operand.id] = true;
  }
  return found;
}

}  // namespace frit::graph
