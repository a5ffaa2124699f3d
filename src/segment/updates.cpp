#include "segment/updates.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

namespace frit::segment {
namespace {

using graph::Graph;
using graph::Node;
using graph::Value;

/// If so, everything that reads the target is in the stage that writes it, at the same index.
bool can_update_directly(const Graph& graph, const std::vector<std::vector<Value>>& users,
                         const std::vector<bool>& follows_product, const graph::Output& update) {
  const Value target = graph.inputs()[update.updates.value()];
  const graph::Shape& shape = graph[target].shape;
  std::set<Value> readers = {target};
  for (const Value reader : readers) {  // Users come later, so the loop reaches those that it adds.
    for (const Value user : users[reader.id]) {
      if (!graph[user].is<graph::Elementwise>() || graph[user].shape != shape) return false;
      readers.insert(user);
    }
  }
  const auto is_read = [&](const graph::Output& output) { return readers.contains(output.value); };
  if (!readers.contains(update.value)) return std::ranges::none_of(graph.outputs(), is_read);
  // A product has a kernel of its own, which another output that reads the target may not share.
  const auto is_another = [&](const graph::Output& output) {
    return is_read(output) && output.value != update.value;
  };
  return std::ranges::none_of(graph.outputs(), is_another) ||
         std::ranges::none_of(readers,
                              [&](Value reader) -> bool { return follows_product[reader.id]; });
}

}  // namespace

graph::Rewritten buffer_updates(const Graph& graph, bool inputs_overlap) {
  std::vector<std::vector<Value>> users(graph.size());
  std::vector<bool> follows_product(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    follows_product[value.id] = graph[value].is<graph::Matmul>();
    for (const Value operand : graph[value].operands) {
      users[operand.id].push_back(value);
      if (follows_product[operand.id]) follows_product[value.id] = true;
    }
  }
  graph::Rewritten result;
  const auto buffered = [&](Value value) { return result.graph.add(graph::Boundary{}, {value}); };
  result.rewrite_nodes(graph, [&](Value value, std::vector<Value> operands) {
    const Node& node = graph[value];
    if (node.is<graph::Scatter>()) operands[0] = buffered(operands[0]);
    return result.graph.add(node.operation, operands);
  });

  // A buffered value is read in an earlier kernel than a direct update, or in the same stage.
  for (graph::Output output : graph.outputs()) {
    const bool is_direct =
        !output.updates ||
        (!inputs_overlap && can_update_directly(graph, users, follows_product, output));
    output.value = result.images[output.value.id];
    if (!is_direct) output.value = buffered(output.value);
    result.graph.add_output(std::move(output));
  }
  return result;
}

}  // namespace frit::segment
