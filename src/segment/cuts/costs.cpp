#include "segment/cuts/costs.h"

#include <algorithm>
#include <map>

namespace frit::segment {
namespace {

using graph::Node;
using graph::Value;

// Costs are in bytes moved.

/// A new buffer is fetched, written and read back.
constexpr double kPassesToStore = 3;
/// What a core computes, lane by lane, while memory delivers a byte.
constexpr double kInstructionsPerByte = 8;
/// More streams than this cost more than their bytes.
constexpr size_t kMostSources = 8;

/// The cheapest way to have a tensor in a later kernel.
struct Recipe {
  /// What is read, and the cost of having it.
  std::map<Value, double> sources;
  double arithmetic = 0;

  double cost() const {
    double total = arithmetic;
    for (const auto& [source, bytes] : sources) total += bytes;
    return total;
  }
};

}  // namespace

std::vector<bool> cheaper_to_store(const Example& example, const std::vector<bool>& is_in_memory,
                                   const std::vector<bool>& is_needed_later) {
  const graph::Graph& graph = example.graph;
  std::vector<bool> stores(graph.size());
  std::vector<Recipe> recipes(graph.size());
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    const auto elements = static_cast<double>(example.elements(value));
    Recipe& recipe = recipes[value.id];
    double inherited = 0;
    for (const Value operand : node.operands) {
      // A slice or a gather reads only a part of what is in memory.
      const double part =
          std::min(1.0, elements / std::max(1.0, static_cast<double>(example.elements(operand))));
      for (const auto& [source, cost] : recipes[operand.id].sources) {
        double& ours = recipe.sources[source];
        ours = std::max(ours, is_in_memory[source.id] ? cost * part : cost);
      }
      // Operands often share their arithmetic, which a sum would count twice at every step.
      inherited = std::max(inherited, recipes[operand.id].arithmetic * part);
    }
    const auto* elementwise = node.as<graph::Elementwise>();
    const int instructions = elementwise != nullptr ? graph::info(elementwise->op).cost : 0;
    recipe.arithmetic = inherited + elements * instructions / kInstructionsPerByte;

    const double from_memory =
        static_cast<double>(example.bytes(value)) * (is_in_memory[value.id] ? 1 : kPassesToStore);
    stores[value.id] = is_in_memory[value.id] ||
                       node.is<graph::Reduce, graph::Scan, graph::Matmul>() ||
                       from_memory < recipe.cost() || recipe.sources.size() > kMostSources;
    if (stores[value.id]) recipe = {{{value, from_memory}}};
    if (!is_needed_later[value.id]) continue;
    for (auto& [source, cost] : recipe.sources) {
      cost = std::min(cost, static_cast<double>(example.bytes(source)));
    }
  }
  return stores;
}

}  // namespace frit::segment
