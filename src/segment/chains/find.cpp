#include "segment/chains/find.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "graph/effects.h"
#include "graph/windows.h"
#include "schedule/ir/epilogue.h"
#include "schedule/ir/views.h"
#include "segment/chains/framer.h"
#include "segment/chains/masks.h"
#include "segment/chains/parts.h"
#include "segment/chains/tiles.h"
#include "support/disjoint_sets.h"
#include "symbolic/simplify.h"

namespace frit::segment {
namespace {

using schedule::product_variable;

/// Up to this K, a GEMM takes little longer than storing its result and reading it again.
constexpr int64_t kLongestShortK = 256;
/// With a longer K, the result must be this many times as large as the operands.
constexpr int64_t kLeastGrowth = 2;
/// With fewer tiles than this, each of more multiply-adds than that, threads must divide the
/// columns.
constexpr int64_t kFewestTiles = 8;
constexpr int64_t kMostSerialWork = 4 << 20;

/// A set of scores, with all that reads them.
struct Candidate {
  Scores scores;
  std::vector<Value> products;
  /// By whether they run along M.
  std::map<bool, std::vector<Consumer>> consumers;
  bool is_valid = true;
};

class ChainFinder {
 public:
  explicit ChainFinder(const Example& example)
      : example_(example), graph_(example.graph), images_(graph_, example.assumptions) {}

  FoundChains run() && {
    std::vector<Candidate> candidates = find_candidates();
    const auto size = [&](const Candidate& each) { return example_.elements(each.products[0]); };
    std::ranges::stable_sort(candidates, std::greater(), size);
    // In the order of the graph.
    std::map<Value, std::pair<const Candidate*, bool>> consumers;
    for (const Candidate& candidate : candidates) {
      if (!claim(candidate)) continue;
      found_.scores.insert(candidate.scores.nodes.begin(), candidate.scores.nodes.end());
      for (const auto& [is_transposed, group] : candidate.consumers) {
        for (const Consumer& each : group) consumers[each.node] = {&candidate, is_transposed};
      }
    }
    for (const auto& [node, place] : consumers) add_to_chain(node, *place.first, place.second);
    for (const Framer& framer : framers_) found_.chains.push_back(framer.chain());
    return std::move(found_);
  }

 private:
  int64_t example(const Expr& expr) const { return example_.assumptions.example(expr); }
  int64_t k_of(Value product) const {
    return example(graph_[graph_[product].operands[0]].shape.back());
  }

  /// Whether a GEMM's second operand has been packed for a GEMM's own kernel.
  bool lies_in_panels(Value operand) const {
    const int rank = graph_[operand].rank();
    const Expr panel = kCacheLineBytes / size_of(graph_[operand].dtype);
    const Expr lane = sym::mod(product_variable(rank - 1), panel);
    const sym::Scope scope = schedule::product_scope(graph_[operand].shape, example_.assumptions);
    Index index = schedule::product_element(graph_[operand].shape);
    for (; graph_[operand].is_view(); operand = graph_[operand].operands[0])
      index = schedule::index_in_operand(graph_, graph_[operand], std::move(index), scope);
    return !index.empty() && index.back() == lane;
  }

  bool may_start_chain(Value value) const {
    const auto* matmul = graph_[value].as<graph::Matmul>();
    if (matmul == nullptr || matmul->skips_zeros || !is_floating(graph_[value].dtype)) return false;
    if (is_among_windows_[value.id] || lies_in_panels(graph_[value].operands[1])) return false;
    const Sizes sizes = example_.sizes(value);
    const int64_t m = sizes.rbegin()[1];
    const int64_t n = sizes.back();
    return k_of(value) <= kLongestShortK || m * n >= kLeastGrowth * (m + n) * k_of(value);
  }

  /// Follows products forwards, and groups those that meet element for element.
  std::vector<Candidate> find_candidates() {
    DisjointSets groups(graph_.size());
    std::vector<std::pair<Value, int>> other_uses;
    std::set<Value> needed_whole;
    for (const Value value : graph_.values()) {
      const Node& node = graph_[value];
      if (may_start_chain(value)) images_.start(value);
      const bool may_extend =
          node.is_view() || (node.is<graph::Elementwise>() && !can_fail(graph_, node));
      for (int k = 0; k < std::ssize(node.operands); ++k) {
        const Value operand = node.operands[k];
        if (!images_.contains(operand)) continue;
        if (!may_extend) {
          other_uses.emplace_back(value, k);
          continue;
        }
        if (!images_.extend(value, operand).empty()) needed_whole.insert(operand);
        groups.join(value.id, operand.id);
      }
    }
    for (const graph::Output& output : graph_.outputs()) needed_whole.insert(output.value);

    std::map<int, Candidate> by_group;
    for (const Value value : graph_.values()) {
      if (!images_.contains(value)) continue;
      Candidate& candidate = by_group[groups.find(value.id)];
      candidate.scores.shape = images_[value].product_shape;
      candidate.scores.nodes.insert(value);
      if (graph_[value].is<graph::Matmul>()) candidate.products.push_back(value);
      if (needed_whole.contains(value)) candidate.is_valid = false;
    }
    for (const auto& [user, k] : other_uses) {
      Candidate& candidate = by_group[groups.find(graph_[user].operands[k].id)];
      candidate.is_valid = candidate.is_valid && add_consumer(candidate, user, k);
    }
    std::vector<Candidate> candidates;
    for (auto& [group, candidate] : by_group) {
      if (candidate.is_valid && pays(candidate))
        candidates.push_back(with_axes_joined(std::move(candidate)));
    }
    return candidates;
  }

  /// The axes of operand `k` along which `node` may take a whole row, innermost first.
  static std::vector<int> consumed_axes(const Node& node, int k) {
    if (const auto* reduce = node.as<Reduce>(); reduce != nullptr && !reduce->blocks) {
      return {reduce->axes.rbegin(), reduce->axes.rend()};
    }
    if (const auto* gather = node.as<graph::Gather>()) {
      const bool picks_one = k == 0 && node.shape[gather->axis] == 1 && is_floating(node.dtype);
      return picks_one ? std::vector{gather->axis} : std::vector<int>();
    }
    // In a chain the scores are the first operand, so that one must be the one whose zeros count.
    const auto* matmul = node.as<graph::Matmul>();
    if (matmul == nullptr || !is_floating(node.dtype) || (k == 1 && matmul->skips_zeros)) return {};
    return {node.rank() - 1 - k};
  }

  bool add_consumer(Candidate& candidate, Value user, int k) const {
    const Node& node = graph_[user];
    if (node.is<graph::Matmul>() &&
        (is_among_windows_[user.id] || lies_in_panels(node.operands[1])))
      return false;
    const auto is_score = [&](Value operand) { return candidate.scores.nodes.contains(operand); };
    if (std::ranges::count_if(node.operands, is_score) > 1) return false;
    const int rank = static_cast<int>(candidate.scores.shape.size());
    for (const int axis : consumed_axes(node, k)) {
      for (const bool is_transposed : {false, true}) {
        const Consumer consumer{user, k, axis};
        if (!keeps_rows(consumer, candidate.scores.shape, rank - (is_transposed ? 2 : 1))) continue;
        candidate.consumers[is_transposed].push_back(consumer);
        return true;
      }
    }
    return false;
  }

  /// Whether it runs along the axis `columns` of the products, and has their rows in their order.
  bool keeps_rows(const Consumer& consumer, Shape rows, int columns) const {
    const Node& node = graph_[consumer.node];
    const Value operand = node.operands[consumer.operand];
    Index index = images_[operand].index;
    if (index[consumer.axis] != product_variable(columns)) return false;
    const sym::Scope scope = schedule::product_scope(rows, example_.assumptions);
    const auto flattened = [&](const Index& positions, const Shape& shape) {
      Expr flat;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        flat = flat * shape[axis] + positions[axis];
      return sym::recombine(flat, scope);
    };
    Shape kept = graph_[operand].shape;
    kept[consumer.axis] = rows[columns] = 1;
    index[consumer.axis] = 0;
    // The other operand of a GEMM has its batch axes.
    const bool keeps_batch =
        kept.size() == rows.size() && std::equal(kept.begin(), kept.end() - 2, rows.begin());
    return (keeps_batch || !node.is<graph::Matmul>()) &&
           flattened(index, kept) == flattened(schedule::product_element(rows), rows);
  }

  static const Expr& rows_of(const Candidate& candidate, bool is_transposed) {
    return candidate.scores.shape.rbegin()[is_transposed ? 0 : 1];
  }

  bool pays(const Candidate& candidate, bool is_transposed) const {
    int64_t k = 0;
    for (const Value product : candidate.products) k = std::max(k, k_of(product));
    const Shape& shape = candidate.scores.shape;
    const Expr& rows = rows_of(candidate, is_transposed);
    const Expr& columns = rows_of(candidate, !is_transposed);
    if (columns.is_constant() && columns.constant_term() < kFewestColumns) return false;

    const Expr batch = sym::product(std::span(shape).first(shape.size() - 2));
    const auto is_wide = [&](const Consumer& each) {
      return example_.elements(each.node) / example(batch * rows) > std::max(kLongestShortK, 2 * k);
    };
    if (std::ranges::any_of(candidate.consumers.at(is_transposed), is_wide) ||
        !tile_for(candidate, is_transposed))
      return false;

    const Expr tiles = batch * sym::ceil_div(rows, example_.target.tuning.most_chain_rows);
    const Expr work = sym::min(rows, example_.target.tuning.most_chain_rows) * columns * k;
    if (example_.assumptions.decide(sym::max(tiles - kFewestTiles, kMostSerialWork - work)))
      return true;
    return count_parts(trial_chain(candidate, is_transposed), example_) > 1;
  }

  bool pays(const Candidate& candidate) const {
    for (const auto& [is_transposed, consumers] : candidate.consumers) {
      if (!pays(candidate, is_transposed)) return false;
    }
    // Two chains compute the same scores only if both add along K in order, as all but the one for
    // few rows do.
    const auto has_many_rows = [&](bool is_transposed) {
      return example_.assumptions.decide(rows_of(candidate, is_transposed) - kMostFewLines - 1);
    };
    return candidate.consumers.size() == 1 ||
           (candidate.consumers.size() == 2 && has_many_rows(false) && has_many_rows(true));
  }

  /// The same consumers in one chain, if all those along its rows are GEMMs and nothing is lost.
  std::optional<Candidate> joined(Candidate candidate, bool is_transposed) const {
    using Kind = graph::Matmul::Tile::Kind;
    const std::vector<Consumer> others = candidate.consumers.at(!is_transposed);
    const auto is_gemm = [&](const Consumer& each) {
      return graph_[each.node].is<graph::Matmul>();
    };
    if (!std::ranges::all_of(others, is_gemm) ||
        tile_for(candidate, is_transposed).value().kind != Kind::RowsInLanes)
      return std::nullopt;
    Shape shape = candidate.scores.shape;
    if (is_transposed) std::swap(shape.rbegin()[0], shape.rbegin()[1]);
    const std::optional<int64_t> groups = count_row_groups(shape, total_width(others), example_);
    if (!groups) return std::nullopt;

    const bool skipped = can_skip_blocks(trial_chain(candidate, false)) ||
                         can_skip_blocks(trial_chain(candidate, true));
    std::vector<Consumer>& all = candidate.consumers.at(is_transposed);
    for (const Consumer& each : others) all.emplace_back(each).row_groups = *groups;
    std::ranges::sort(all, {}, &Consumer::node);
    candidate.consumers.erase(!is_transposed);
    if (skipped && !can_skip_blocks(trial_chain(candidate, is_transposed))) return std::nullopt;
    return candidate;
  }

  /// It prefers the orientation in which the sums over the rows are smaller.
  Candidate with_axes_joined(Candidate candidate) const {
    if (candidate.consumers.size() == 1) return candidate;
    const auto size_of_results = [&](bool is_transposed) {
      return rows_of(candidate, is_transposed) * total_width(candidate.consumers.at(is_transposed));
    };
    const bool first = !example_.assumptions.decide(size_of_results(false) - size_of_results(true));
    for (const bool is_transposed : {first, !first}) {
      if (std::optional<Candidate> one = joined(candidate, is_transposed)) return std::move(*one);
    }
    return candidate;
  }

  /// Of the results of the GEMMs among them.
  Expr total_width(const std::vector<Consumer>& consumers) const {
    Expr width;
    for (const Consumer& each : consumers) {
      const Node& node = graph_[each.node];
      if (node.is<graph::Matmul>()) width = width + node.shape.rbegin()[each.operand];
    }
    return width;
  }

  /// A GEMM starts one chain or ends one, and a consumer has one operand from a chain.
  bool claim(const Candidate& candidate) {
    std::vector<Value> nodes = candidate.products;
    for (const auto& [is_transposed, consumers] : candidate.consumers) {
      for (const Consumer& consumer : consumers) nodes.push_back(consumer.node);
    }
    const size_t count = nodes.size();
    std::set<Value> own(nodes.begin(), nodes.end());
    std::erase_if(own, [&](Value node) { return claimed_.contains(node); });
    if (own.size() != count) return false;
    claimed_.merge(own);
    return true;
  }

  std::optional<graph::Matmul::Tile> tile_for(const Candidate& candidate,
                                              bool is_transposed) const {
    std::vector<ResultRow> products;
    for (const Value product : candidate.products) products.push_back({graph_[product].dtype});
    for (const Consumer& each : candidate.consumers.at(is_transposed)) {
      const Node& node = graph_[each.node];
      if (node.is<graph::Matmul>())
        products.push_back({node.dtype, node.shape.rbegin()[each.operand]});
    }
    return choose_chain_tile(rows_of(candidate, is_transposed), products, example_);
  }

  Framer start_framer(const Candidate& candidate, bool is_transposed) const {
    return {example_, images_, candidate.scores, is_transposed,
            tile_for(candidate, is_transposed).value()};
  }

  Chain trial_chain(const Candidate& candidate, bool is_transposed) const {
    Framer trial = start_framer(candidate, is_transposed);
    for (const Consumer& consumer : candidate.consumers.at(is_transposed)) trial.add(consumer);
    return trial.chain();
  }

  void add_to_chain(Value node, const Candidate& candidate, bool is_transposed) {
    const Consumer consumer =
        *std::ranges::find(candidate.consumers.at(is_transposed), node, &Consumer::node);
    const auto [open, is_new] = open_.try_emplace({&candidate, is_transposed});
    if (!is_new) {
      Framer longer = framers_[open->second];
      longer.add(consumer);
      if (may_run_at_once(longer.chain(), open->second)) {
        framers_[chain_of_[node] = open->second] = std::move(longer);
        return;
      }
    }
    chain_of_[node] = open->second = framers_.size();
    framers_.emplace_back(start_framer(candidate, is_transposed)).add(consumer);
  }

  /// A chain runs at its first consumer, so its inputs move up to there. They may pass no node
  /// whose place in the order matters, and may not need the chain itself.
  bool may_run_at_once(const Chain& chain, size_t number) const {
    for (Value value = chain.consumers.front().node; value < chain.consumers.back().node;
         ++value.id) {
      const Node& node = graph_[value];
      if (node.is_probe() || (node.is_stored() && !node.is<graph::Boundary>())) return false;
    }
    std::vector<Value> pending;
    std::vector<bool> is_seen(graph_.size());
    for (const Chain::Input& input : chain.inputs) pending.push_back(input.source);
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (is_seen[value.id]) continue;
      is_seen[value.id] = true;
      const auto other = chain_of_.find(value);
      if (other == chain_of_.end()) {
        pending.insert(pending.end(), graph_[value].operands.begin(), graph_[value].operands.end());
        continue;
      }
      if (other->second == number) return false;
      for (const Chain::Input& input : framers_[other->second].chain().inputs) {
        pending.push_back(input.source);
      }
    }
    return true;
  }

  const Example& example_;
  const Graph& graph_;
  schedule::Epilogues images_;
  /// A chain would store its result with the rows innermost, and not channels-last.
  const std::vector<bool> is_among_windows_ = graph::find_products_among_windows(graph_);
  std::set<Value> claimed_;
  std::vector<Framer> framers_;
  /// The framer that the next consumer of some scores, along M or not, tries to join.
  std::map<std::pair<const Candidate*, bool>, size_t> open_;
  /// The framer of each consumer so far.
  std::map<Value, size_t> chain_of_;
  FoundChains found_;
};

}  // namespace

FoundChains find_chains(const Example& example) {
  if (example.target.tuning.most_chain_rows == 0) return {};
  return ChainFinder(example).run();
}

}  // namespace frit::segment
