#include "graph/effects.h"

#include <algorithm>
#include <vector>

#include "graph/memory.h"
#include "support/fail.h"
#include "symbolic/rewrite.h"

namespace frit::graph {

bool has_effect(const Graph& graph, const Node& node) {
  return node.is_probe() || can_fail(graph, node) || communicates(node);
}

bool gathers_sorted(const Graph& graph, const Node& node) {
  const auto* gather = node.as<Gather>();
  if (gather == nullptr || gather->axis != node.rank() - 1) return false;
  const Node& order = graph[node.operands[1]];
  return order.is<Sort>() && order.operands[0] == node.operands[0];
}

bool can_fail(const Graph& graph, const Node& node) {
  if (const auto* loop = node.as<Loop>()) return can_fail(*loop->body);
  if (node.is<DynamicSlice, UpdateSlice>()) return !checked_starts(graph, node).empty();
  const auto* elementwise = node.as<Elementwise>();
  if (elementwise == nullptr)
    return node.is<Check, Gather, Scatter>() && !gathers_sorted(graph, node);
  if (!can_fail(elementwise->op, node.dtype)) return false;
  Value divisor = node.operands[1];
  while (graph[divisor].is_view()) divisor = graph[divisor].operands[0];
  const auto* constant = graph[divisor].as<Constant>();
  return constant == nullptr || constant->value.bits == 0;
}

bool can_fail(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [&](const Node& node) { return can_fail(graph, node); });
}

bool is_computed(const Graph& graph, Value value) {
  while (graph[value].is_view() || graph[value].is<DynamicSlice>())
    value = graph[value].operands[0];
  return !graph[value].is_stored() && !graph[value].is<TensorInput>();
}

bool communicates(const Node& node) {
  const auto* loop = node.as<Loop>();
  return loop != nullptr ? communicates(*loop->body) : node.is<Collective>();
}

bool communicates(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return communicates(node); });
}

std::vector<Groups> partitions_in(const Graph& graph) {
  std::vector<Groups> found(graph.shardings.empty() ? 0 : 1);
  const auto add = [&](const Groups& groups) {
    if (std::ranges::count(found, groups) == 0) found.push_back(groups);
  };
  for (const Node& node : graph.nodes()) {
    if (const auto* loop = node.as<Loop>()) std::ranges::for_each(partitions_in(*loop->body), add);
    if (const auto* own = node.as<Collective>(); own != nullptr && !own->foreign) add(own->groups);
  }
  return found;
}

std::string describe_collective(const Collective& collective, DType dtype,
                                std::span<const int64_t> extents) {
  return strformat(
      "{}{} of {}{}{}", frit::name_of(collective.kind),
      collective.combiner ? strformat(" ({})", op_for(*collective.combiner)) : "", dtype,
      bracketed(extents),
      collective.groups.empty() ? "" : " in the groups " + describe(collective.groups));
}

std::string describe_collectives(const Graph& graph, std::span<const int64_t> parameters) {
  std::vector<std::string> parts;
  if (!graph.shardings.empty()) {
    const auto shape = [&](Value x) {
      return bracketed(sym::evaluate(graph[x].shape, parameters));
    };
    parts.push_back(graph.shardings + " to the shapes " + join(graph.inputs(), ", ", shape));
  }
  for (const Node& node : graph.nodes()) {
    if (!communicates(node)) continue;
    if (const auto* loop = node.as<Loop>()) {
      const int64_t count = std::max<int64_t>(sym::evaluate(loop->count, parameters), 0);
      parts.push_back(strformat("{} iterations of {{{}}}", count,
                                describe_collectives(*loop->body, parameters)));
      continue;
    }
    const Collective& collective = *node.as<Collective>();
    const std::vector<int64_t> extents = sym::evaluate(graph[node.operands[0]].shape, parameters);
    const bool splits = collective.kind == CollectiveKind::ReduceScatter ||
                        collective.kind == CollectiveKind::AllToAll;
    if (splits && extents[0] % collective.ranks != 0) {
      fail("{}: {} ranks do not divide an axis of extent {}; pad it to a multiple of {}",
           frit::name_of(collective.kind), collective.ranks, extents[0], collective.ranks);
    }
    parts.push_back(describe_collective(collective, node.dtype, extents));
  }
  return join(parts, "; ");
}

}  // namespace frit::graph
