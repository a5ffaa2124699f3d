#include "segment/storage/updates.h"

#include <algorithm>
#include <set>
#include <vector>

#include "graph/memory.h"

namespace frit::segment {
namespace {

using graph::Graph;
using graph::Value;

/// If so, everything that reads the target is in the stage that writes it, at the same index.
bool can_update_directly(const Graph& graph, const std::vector<graph::Output>& outputs,
                         const std::vector<std::vector<Value>>& users,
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
  if (!readers.contains(update.value)) return std::ranges::none_of(outputs, is_read);
  // A product has a kernel of its own, which another output that reads the target may not share.
  const auto is_another = [&](const graph::Output& output) {
    return is_read(output) && output.value != update.value;
  };
  return std::ranges::none_of(outputs, is_another) ||
         std::ranges::none_of(readers,
                              [&](Value reader) -> bool { return follows_product[reader.id]; });
}

/// Probes run before any update, so it does not matter how they alone read its target.
std::vector<bool> needed_beside_probes(const Graph& graph,
                                       const std::vector<graph::Output>& outputs) {
  std::vector<bool> is_needed(graph.size());
  for (const graph::Output& output : outputs) is_needed[output.value.id] = true;
  for (const Value value : graph.values() | std::views::reverse) {
    const graph::Node& node = graph[value];
    if (node.is_stored() && !node.is_probe()) is_needed[value.id] = true;
    if (!is_needed[value.id]) continue;
    for (const Value operand : node.operands) is_needed[operand.id] = true;
  }
  return is_needed;
}

}  // namespace

std::vector<bool> updates_to_buffer(const Graph& graph, const std::vector<graph::Output>& outputs,
                                    bool inputs_overlap) {
  const std::vector<bool> is_beside_probes = needed_beside_probes(graph, outputs);
  std::vector<std::vector<Value>> users(graph.size());
  std::vector<bool> follows_product(graph.size());
  for (const Value value : graph.values()) {
    follows_product[value.id] = graph[value].is<graph::Matmul>();
    for (const Value operand : graph[value].operands) {
      if (is_beside_probes[value.id]) users[operand.id].push_back(value);
      if (follows_product[operand.id]) follows_product[value.id] = true;
    }
  }
  // A stored value is read in an earlier kernel than a direct update, or in the same stage.
  const auto needs_buffer = [&](const graph::Output& output) {
    if (!output.updates) return false;
    const Value memory = graph::first_base(graph, output.value);
    if (memory == graph.target_of(output)) return inputs_overlap;
    if (graph[output.value].is_stored()) return graph[memory].is<graph::TensorInput>();
    return inputs_overlap || !can_update_directly(graph, outputs, users, follows_product, output);
  };
  std::vector<bool> flags;
  flags.reserve(outputs.size());
  for (const graph::Output& output : outputs) flags.push_back(needs_buffer(output));
  return flags;
}

}  // namespace frit::segment
