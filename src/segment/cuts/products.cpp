#include "segment/cuts/products.h"

#include <optional>
#include <ranges>
#include <utility>

#include "graph/passes/rebuild.h"
#include "schedule/ir/epilogue.h"
#include "support/disjoint_sets.h"

namespace frit::segment {
namespace {

using graph::Graph;
using graph::Node;
using graph::Value;

/// Which tensor to store on the way to `operand`, if any: the narrowest that has all the elements
/// of the one that is computed. Where nothing else reads them, they go on through reshapes and
/// permutes first, so that they lie as the product wants them.
std::optional<Value> place_to_store(const Graph& graph, Value operand,
                                    const std::vector<int>& use_counts) {
  std::vector<Value> chain;
  for (; schedule::passes_to_product(graph[operand]); operand = graph[operand].operands[0]) {
    chain.push_back(operand);
  }
  if (graph[operand].is_stored() || graph[operand].is<graph::TensorInput, graph::DynamicSlice>()) {
    return std::nullopt;
  }
  if (graph[operand].operands.empty()) return chain.front();  // A scalar or an iota, spread out.
  Value best = operand;
  for (const Value next : chain | std::views::reverse) {
    const Node& node = graph[next];
    if (node.is<graph::Slice, graph::Broadcast>()) break;
    const int saving = size_of(graph[best].dtype) - size_of(node.dtype);
    const bool is_only_use = node.operands[0] == best && use_counts[best.id] == 1;
    if (saving > 0 || (saving == 0 && is_only_use)) best = next;
  }
  return best;
}

}  // namespace

std::map<Value, std::string> stored_operands(const Graph& graph) {
  const std::vector<int> use_counts = graph::count_uses(graph);
  std::map<Value, std::string> cuts;
  for (const Value value : graph.values()) {
    if (!graph[value].is<graph::Matmul>()) continue;
    for (const Value operand : graph[value].operands) {
      if (const std::optional<Value> stored = place_to_store(graph, operand, use_counts)) {
        cuts[*stored] = "a product reads it, and would compute it again for every tile";
      }
    }
  }
  return cuts;
}

std::vector<std::vector<Piece::Result>> group_by_product(const Piece& piece) {
  const Graph& graph = piece.graph;
  DisjointSets epilogues(graph.size());
  std::vector<bool> needs_product(graph.size());
  for (const Value value : graph.values()) {
    needs_product[value.id] = graph[value].is<graph::Matmul>();
    for (const Value operand : graph[value].operands) {
      if (!needs_product[operand.id]) continue;
      needs_product[value.id] = true;
      epilogues.join(value.id, operand.id);
    }
  }
  std::map<int, std::vector<Piece::Result>> by_epilogue;
  for (const Piece::Result& result : piece.results) {
    const int id = piece.images.at(result.value).id;
    by_epilogue[needs_product[id] ? epilogues.find(id) : -1].push_back(result);
  }
  std::vector<std::vector<Piece::Result>> groups;
  groups.reserve(by_epilogue.size());
  for (auto& [epilogue, results] : by_epilogue) groups.push_back(std::move(results));
  return groups;
}

}  // namespace frit::segment
