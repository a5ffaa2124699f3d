#include "segment/storage/check_hosts.h"

#include <algorithm>
#include <functional>
#include <set>

namespace frit::segment {

using graph::Node;
using graph::Value;

CheckHosts::CheckHosts(const graph::Graph& graph, const std::vector<Coverage>& coverage)
    : graph_(graph), coverage_(coverage), readers_(graph.size()) {
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    if (coverage[value.id] != Coverage::All ||
        !node.is<graph::Elementwise, graph::Reduce, graph::Scan>())
      continue;
    for (const Value operand : node.operands) readers_[operand.id] = value;
  }
}

std::optional<Host> CheckHosts::find(Value condition) const {
  // Of the tensors that are there anyway, the last that it needs, and the last of its shape.
  Value last;
  Value shared;
  std::set<Value, std::greater<>> needed = {condition};
  for (const Value value : needed) {  // Operands come later in this order, so it reaches them.
    const Node& node = graph_[value];
    const bool is_whole = coverage_[value.id] == Coverage::All;
    if (node.is<graph::Constant, graph::SizeValue, graph::Iota>()) continue;
    if (!is_whole && (node.is<graph::Elementwise>() || node.is_view())) {
      needed.insert(node.operands.begin(), node.operands.end());
      continue;
    }
    if (!is_whole && !node.operands.empty()) return std::nullopt;
    last = std::max(last, value);
    if (is_whole && node.shape == graph_[condition].shape) shared = std::max(shared, value);
  }
  if (shared == Value{}) return std::nullopt;
  if (shared == last && graph_[shared].is<graph::Elementwise>()) return Host{shared};
  if (readers_[shared.id] > last) return Host{readers_[shared.id], shared};
  return std::nullopt;
}

}  // namespace frit::segment
