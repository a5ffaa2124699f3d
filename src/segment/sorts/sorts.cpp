#include "segment/sorts/sorts.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "graph/effects.h"
#include "segment/sorts/row_chunks.h"

namespace frit::segment {

graph::Rewritten store_sort_operands(const Example& example, int64_t chunk_bytes) {
  const Graph& source = example.graph;
  if (std::ranges::none_of(source.nodes(), &Node::is<graph::Sort>))
    return graph::Rewritten::unchanged(source);

  const std::vector<int> uses = graph::count_uses(source);
  // By sort. Equal gathers have been merged.
  std::map<Value, Value> gathers;
  for (const Value value : source.values()) {
    if (uses[value.id] > 0 && graph::gathers_sorted(source, source[value]))
      gathers[source[value].operands[1]] = value;
  }

  graph::Rewritten result;
  Graph& graph = result.graph;
  // The gathers that were added with their sorts.
  std::map<Value, Value> added;
  result.rewrite(source, [&](Value value, const std::vector<Value>& operands) {
    const Node& node = source[value];
    if (added.contains(value)) return added.at(value);
    if (!node.is<graph::Sort>() || !graph::is_computed(source, node.operands[0]))
      return graph.add(node.operation, operands);

    std::vector<Value> results = {value};
    if (gathers.contains(value)) results.push_back(gathers.at(value));
    if (const std::optional<RowChunks> chunks =
            RowChunks::find(example, results, uses, chunk_bytes)) {
      const std::vector<Value> images = chunks->add_loop(graph, result.images);
      added[results.back()] = images.back();
      return images.front();
    }
    const Value rows =
        graph.add(graph::Boundary{.reason = "a sort reads it", .is_row_major = true}, operands);
    const Value order = graph.add(node.operation, {rows});
    if (results.size() > 1)
      added[results.back()] = graph.add(source[results.back()].operation, {rows, order});
    return order;
  });
  return result;
}

}  // namespace frit::segment
