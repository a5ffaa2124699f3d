#include "segment/cuts/operands.h"

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "graph/passes/rebuild.h"
#include "graph/windows.h"
#include "schedule/ir/epilogue.h"

namespace frit::segment {
namespace {

/// In instructions for each element. Each step of a micro-kernel has a copy of them.
constexpr int kCostliestOperand = 32;
constexpr size_t kMostNodesInOperand = 64;
/// A tensor with so many times fewer elements, such as a weight's scales, costs little to store.
constexpr int64_t kLeastSharing = 8;

bool is_in_memory(const Node& node) {
  return node.is_stored() || node.is<graph::TensorInput, graph::DynamicSlice>();
}

/// Which tensor to store on the way to `operand`, if any: the narrowest that has all the elements
/// of the one that is computed. Where nothing else reads them, they go on through reshapes and
/// permutes first, so that they lie as the matmul wants them.
std::optional<Value> place_to_store(const Graph& graph, Value operand,
                                    const std::vector<int>& use_counts) {
  std::vector<Value> chain;
  for (; schedule::passes_to_product(graph[operand]); operand = graph[operand].operands[0]) {
    chain.push_back(operand);
  }
  if (is_in_memory(graph[operand])) return std::nullopt;
  if (graph[operand].operands.empty()) return chain.front();  // A scalar or an iota, spread out.
  Value best = operand;
  for (const Value next : chain | std::views::reverse) {
    const Node& node = graph[next];
    if (node.is_partial_view() || node.is<graph::Broadcast, graph::Reindex>()) break;
    const int saving = size_of(graph[best].dtype) - size_of(node.dtype);
    const bool is_only_use = node.operands[0] == best && use_counts[best.id] == 1;
    if (saving > 0 || (saving == 0 && is_only_use)) best = next;
  }
  return best;
}

/// What a GEMM needs in order to compute an operand itself.
struct Ingredients {
  /// Those that are not in memory anyway.
  std::vector<Value> to_store;
  int64_t bytes = 0;
};

/// For each node, whether it or a view of it is an output.
std::vector<bool> find_returned(const Graph& graph) {
  std::vector<bool> is_returned(graph.size());
  for (const graph::Output& output : graph.outputs()) {
    Value value = output.value;
    while (graph[value].is_view()) value = graph[value].operands[0];
    is_returned[value.id] = true;
  }
  return is_returned;
}

class OperandPlanner {
 public:
  explicit OperandPlanner(const Example& example) : example_(example) {}

  std::vector<Value> stored_for(const Node& product, int k) const {
    const Value operand = product.operands[k];
    const std::optional<Value> whole = place_to_store(graph_, operand, use_counts_);
    if (!whole) return {};
    if (product.as<graph::Matmul>()->tile) return {*whole};
    // Windows read each element several times, so only padding is left for the GEMM to compute.
    if (graph::unfolded_tensor(graph_, operand)) {
      const Value image = graph::behind_padding(graph_, operand);
      if (is_in_memory(graph_[image])) return {};
      return {graph_[image].operands.empty() ? *whole : image};
    }
    const std::optional<Ingredients> ingredients = ingredients_of(*whole);
    const bool pays = ingredients && ingredients->bytes > 0 &&
                      (ingredients->bytes < example_.bytes(*whole) || is_read_once(product, k));
    return pays ? ingredients->to_store : std::vector{*whole};
  }

 private:
  /// Whether it is the longer operand, and one tile has all the lines of the other.
  bool is_read_once(const Node& product, int k) const {
    const Expr& own = product.shape.rbegin()[1 - k];
    const Expr& other = product.shape.rbegin()[k];
    return example_.assumptions.example(own - other) > 0 &&
           example_.assumptions.decide(kMostLinesInOneTile - other);
  }

  /// Nothing if it is costly, or needs a large tensor that is not in memory yet.
  std::optional<Ingredients> ingredients_of(Value operand) const {
    Ingredients found;
    int cost = 0;
    std::set<Value, std::greater<>> behind = {operand};
    for (const Value value : behind) {  // Operands come later in this order, so it reaches them.
      const Node& node = graph_[value];
      if (is_in_memory(node) || is_returned_[value.id] ||
          node.is<Reduce, graph::Scan, graph::Matmul>()) {
        found.bytes += example_.bytes(value);
        if (is_in_memory(node)) continue;
        if (example_.elements(value) * kLeastSharing > example_.elements(operand)) return {};
        found.to_store.push_back(value);
        continue;
      }
      if (const auto* elementwise = node.as<graph::Elementwise>())
        cost += graph::info(elementwise->op).cost;
      behind.insert(node.operands.begin(), node.operands.end());
      if (cost > kCostliestOperand || behind.size() > kMostNodesInOperand) return {};
    }
    return found;
  }

  const Example& example_;
  const Graph& graph_ = example_.graph;
  std::vector<int> use_counts_ = graph::count_uses(graph_);
  std::vector<bool> is_returned_ = find_returned(graph_);
};

}  // namespace

std::map<Value, std::string> stored_for_products(const Example& example,
                                                 const graph::Chains& chains) {
  const OperandPlanner planner(example);
  std::map<Value, std::string> cuts;
  for (const Node& node : example.graph.nodes()) {
    for (int k = 0; node.is<graph::Matmul>() && k < std::ssize(node.operands); ++k) {
      if (chains.contains(node.operands[k])) continue;
      for (const Value stored : planner.stored_for(node, k))
        cuts[stored] = "a product reads it, and would compute it again for every tile";
    }
  }
  return cuts;
}

}  // namespace frit::segment
