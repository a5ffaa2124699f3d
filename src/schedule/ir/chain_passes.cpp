#include "schedule/ir/chain_passes.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "graph/matmul.h"

namespace frit::schedule {
namespace {

using graph::Node;
using graph::Value;

/// An operator of this cost is cheaper to repeat than to store and load.
constexpr int kMostRepeatedCost = 1;

class PassFinder {
 public:
  explicit PassFinder(const graph::Graph& graph) : graph_(graph) {}

  std::vector<ChainPass> run() && {
    find_consumers();
    for (ChainPass& pass : passes_) fill(pass);
    return std::move(passes_);
  }

 private:
  bool is_consumer(Value value) const { return members_.is_consumer(graph_[value]); }

  /// Whether it comes from the first products, element for element.
  bool is_score(Value value) const { return is_score_[value.id]; }

  void find_consumers() {
    // For each node, how many passes must have ended.
    std::vector<size_t> after(graph_.size());
    for (const Value value : graph_.values()) {
      const Node& node = graph_[value];
      bool follows_score = node.is<graph::Matmul>();
      for (const Value operand : node.operands) {
        after[value.id] = std::max(after[value.id], after[operand.id]);
        follows_score |= is_score(operand);
      }
      is_score_.push_back(follows_score && !is_consumer(value));
      if (!is_consumer(value)) continue;
      const size_t pass = after[value.id]++;
      passes_.resize(std::max(passes_.size(), pass + 1));
      (node.is<graph::Reduce>() ? passes_[pass].reductions : passes_[pass].second_products)
          .push_back(value);
    }
  }

  /// The scores that a pass computes, in order. It notes all else that they read.
  std::set<Value> trace(ChainPass& pass) const {
    std::set<Value, std::greater<>> needed;
    for (const auto* consumers : {&pass.reductions, &pass.second_products}) {
      for (const Value consumer : *consumers) needed.insert(graph_[consumer].operands[0]);
    }
    std::set<Value> computed;
    for (const Value value : needed) {  // Operands come later in this order, so it reaches them.
      const Node& node = graph_[value];
      const bool has_rows = node.rank() != 0 && node.shape.rbegin()[1] != 1;
      if (kept_.contains(value) || !(has_rows || is_score(value))) continue;
      if (is_score(value)) computed.insert(value);
      if (node.shape.back() == 1) {
        if (!node.is<graph::Reduce>()) pass.row_values.insert(value);
      } else if (node.is<graph::Matmul>()) {
        pass.first_products.insert(value);
      } else if (node.is<graph::Elementwise, graph::Broadcast>()) {
        needed.insert(node.operands.begin(), node.operands.end());
      } else if (node.operands.empty() || !graph_[node.operands[0]].is<graph::Iota>()) {
        pass.inputs.insert(value);
      }
    }
    return computed;
  }

  void fill(ChainPass& pass) {
    const std::set<Value> computed = trace(pass);
    for (const Value product : pass.second_products) {
      const Value operand = graph_[product].operands[0];
      if (computed.contains(operand)) pass.operands.insert(operand);
    }

    done_.insert(computed.begin(), computed.end());
    done_.insert(pass.reductions.begin(), pass.reductions.end());
    done_.insert(pass.second_products.begin(), pass.second_products.end());
    std::set<Value> wanted;
    for (const Value value : graph_.values()) {
      if (done_.contains(value) || !(is_score(value) || is_consumer(value))) continue;
      wanted.insert(graph_[value].operands.begin(), graph_[value].operands.end());
    }
    const auto is_at_hand = [&](Value value) { return !is_score(value) || kept_.contains(value); };
    for (const Value value : computed) {
      const Node& node = graph_[value];
      const auto* elementwise = node.as<graph::Elementwise>();
      const bool is_repeated = elementwise != nullptr && !pass.operands.contains(value) &&
                               info(elementwise->op).cost <= kMostRepeatedCost &&
                               std::ranges::all_of(node.operands, is_at_hand);
      if (!keeps_scores_ || !wanted.contains(value) || is_repeated) continue;
      pass.kept.insert(value);
      kept_.insert(value);
    }
    std::erase_if(pass.operands, [&](Value value) {
      return pass.kept.contains(value) || pass.first_products.contains(value);
    });
  }

  const graph::Graph& graph_;
  const graph::Chains members_{graph_};
  const bool keeps_scores_ = tile_of_chain(graph_).kind != graph::Matmul::Tile::Kind::Shared;
  std::vector<bool> is_score_;
  std::vector<ChainPass> passes_;
  /// The scores and consumers that the passes so far have computed, and the scores that they keep.
  std::set<Value> done_;
  std::set<Value> kept_;
};

}  // namespace

std::optional<Value> start_of_chain(const graph::Graph& graph) {
  for (const Value value : graph.values()) {
    const auto* matmul = graph[value].as<graph::Matmul>();
    if (matmul != nullptr && matmul->tile) return value;
  }
  return std::nullopt;
}

graph::Matmul::Tile tile_of_chain(const graph::Graph& graph) {
  return graph[start_of_chain(graph).value()].as<graph::Matmul>()->tile.value();
}

std::vector<ChainPass> passes_of_chain(const graph::Graph& graph) {
  return PassFinder(graph).run();
}

}  // namespace frit::schedule
