#include "segment/cuts/levels.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>

#include "graph/matmul.h"
#include "graph/passes/rebuild.h"
#include "schedule/ir/epilogue.h"
#include "schedule/ir/segment.h"
#include "segment/cuts/rows.h"
#include "segment/cuts/size_limits.h"
#include "segment/storage/checks.h"
#include "support/disjoint_sets.h"
#include "support/fail.h"

namespace frit::segment {
namespace {

/// A tensor is *spent* after its last reader in the graph's order. A plan may keep this many such
/// bytes alive.
constexpr int64_t kMostSpentBytes = 8 << 20;

/// The reductions behind a node that its kernel may yet compute.
struct Pending {
  Rows rows;
  /// The most elements that one of them reads.
  int64_t weight = 0;
  /// Why they should not be computed again for a larger tensor; empty if they can be.
  std::string_view cannot_spread;
};

bool is_partial(const Graph& graph, Value value) {
  while (graph[value].is<graph::Elementwise>() && graph[value].operands.size() == 1) {
    value = graph[value].operands[0];
  }
  return graph[value].is<Reduce>();
}

class Leveller {
 public:
  Leveller(const Example& example, const std::map<Value, std::string>& forced,
           const std::multimap<Value, Value>& waits)
      : example_(example),
        graph_(example.graph),
        forced_(forced),
        waits_(waits),
        pending_(graph_.size()),
        epilogues_(graph_, example.assumptions),
        same_epilogue_(graph_.size()),
        matmul_counts_(graph_.size()) {}

  Levels run() && {
    const std::vector<int> by_size = runs_of_nodes(example_);
    levels_.leaves_epilogue.resize(graph_.size());
    std::vector<int> runs;
    std::vector<int> run_ends;
    for (const Value value : graph_.values()) {
      const bool starts_run =
          value.id == 0 || by_size[value.id] != by_size[value.id - 1] || would_crowd_memory(value);
      if (starts_run) spent_.clear();
      const size_t run = run_ends.size() - (starts_run ? 0 : 1);
      runs.push_back(static_cast<int>(run));
      const int floor = run == 0 ? 0 : run_ends[run - 1] + 1;
      run_ends.resize(run + 1, floor);
      levels_.of.push_back(std::max(floor, overlapping_level_));
      if (chains_.contains(value)) {
        levels_.of.back() = level_of_chain(value);
      } else if (example_.elements(value) > 0) {
        visit(value);
      }
      run_ends[run] = std::max(run_ends[run], levels_.of.back());
      if (graph_[value].is_foreign()) overlapping_level_ = levels_.of.back() + 1;
      levels_.is_fusing.push_back(is_fusing(value));
      note_spent_operands(value);
      if (blocks_writes(graph_, graph_[value])) {
        levels_.after_checks = std::max(levels_.after_checks, levels_.of.back() + 1);
      }
    }
    // The kernel that updates inputs after the checks may compute what it writes.
    if (!run_ends.empty()) run_ends.back() = std::max(run_ends.back(), levels_.after_checks);
    for (const int run : runs) levels_.run_ends.push_back(run_ends[run]);
    return std::move(levels_);
  }

 private:
  /// Whether it is a product that would run before much that the graph has already finished with is
  /// freed. A program that works in chunks would then have all its chunks alive at once.
  bool would_crowd_memory(Value value) const {
    if (!graph_[value].is<graph::Matmul>() || chains_.contains(value)) return false;
    int level = 0;
    for (const Value operand : graph_[value].operands)
      level = std::max(level, levels_.of[operand.id]);
    int64_t bytes = 0;
    for (auto entry = spent_.upper_bound(level); entry != spent_.end(); ++entry)
      bytes += entry->second;
    return bytes > kMostSpentBytes;
  }

  void note_spent_operands(Value user) {
    for (const Value operand : graph_[user].operands) {
      const bool is_stored = forced_.contains(operand) || levels_.leaves_epilogue[operand.id];
      if (--uses_left_[operand.id] == 0 && is_stored)
        spent_[levels_.of.back()] += example_.bytes(operand);
    }
  }

  /// One kernel computes a whole chain. Its nodes are consecutive, and come after all that it
  /// reads.
  int level_of_chain(Value member) const {
    const Value before{member.id - 1};
    if (chains_.contains(before)) return levels_.of[before.id];
    int level = levels_.of.back();
    for (Value next = member; next.id < graph_.size() && chains_.contains(next); ++next.id) {
      for (const Value operand : graph_[next].operands) {
        if (operand >= member) continue;
        ensure(!chains_.contains(operand) || graph_[operand].is_stored(),
               "a chain's nodes are consecutive");
        level = std::max(level, first_level_after(operand));
      }
    }
    return level;
  }

  /// What reads a foreign collective leaves a level free, for what can run meanwhile.
  int first_level_after(Value operand) const {
    const int gap = graph_[operand].is_foreign() ? 2 : forced_.contains(operand) ? 1 : 0;
    return levels_.of[operand.id] + gap;
  }

  void visit(Value value) {
    const Node& node = graph_[value];
    if (node.is<Reduce, graph::Scan>()) pending_[value.id] = start(value);
    if (node.is<graph::Matmul>()) {
      epilogues_.start(value);
      matmul_counts_[value.id] = 1;
    }

    int& level = levels_.of.back();
    for (const Value operand : node.operands) {
      level = std::max(level, first_level_after(operand));
    }
    for (auto [wait, end] = waits_.equal_range(value); wait != end; ++wait) {
      level = std::max(level, levels_.of[wait->second.id] + 1);
    }
    std::vector<int> order = schedule::natural_order(node.operands.size());
    std::ranges::stable_sort(order, std::greater(), [&](int k) { return priority(node, k); });
    for (const int k : order) {
      const Value operand = node.operands[k];
      if (!is_fusing(operand)) continue;
      if (!forced_.contains(operand)) {
        const std::string_view reason = fuse(value, k);
        if (reason.empty()) continue;
        levels_.breaks[{value, k}] = reason;
        level = std::max(level, levels_.of[operand.id] + 1);
      }
      if (epilogues_.contains(operand)) {
        levels_.leaves_epilogue[operand.id] = true;
        fixed_levels_.try_emplace(same_epilogue_.find(operand.id), levels_.of[operand.id]);
      }
    }
  }

  bool is_fusing(Value value) const { return pending_[value.id] || epilogues_.contains(value); }

  /// Where two operands disagree, the higher stays in the kernel. Of reductions that is the
  /// heavier. Beside a matmul it is the later, since the other is then in memory in time anyway.
  std::pair<int, int64_t> priority(const Node& user, int k) const {
    const auto has_matmul = [&](Value operand) { return epilogues_.contains(operand); };
    const Value operand = user.operands[k];
    const bool goes_by_level =
        user.is<graph::Elementwise>() && std::ranges::any_of(user.operands, has_matmul);
    const std::optional<Pending>& theirs = pending_[operand.id];
    return {goes_by_level ? levels_.of[operand.id] : 0,
            theirs ? theirs->weight : std::numeric_limits<int64_t>::max()};
  }

  /// Has the kernel of `user` compute what is behind an operand, or says why it cannot.
  std::string_view fuse(Value user, int k) {
    const Node& node = graph_[user];
    const Value operand = node.operands[k];
    if (epilogues_.contains(operand)) {
      if (node.is<graph::Elementwise>() && pending_[user.id]) {
        return "it meets a reduction, which is not pointwise over a product";
      }
      return extend_epilogue(user, operand);
    }
    if (epilogues_.contains(user)) return "it meets a product, whose kernel has no reduction";
    const Pending& theirs = pending_[operand.id].value();
    return node.is<Reduce, graph::Scan>() ? check_same_rows(user, theirs)
                                          : inherit(user, k, theirs);
  }

  /// A matmul waits for the last of its epilogue's inputs, unless some other kernel needs it
  /// first: in `x - x[0]`, what follows the slice cannot share the matmul's kernel.
  std::string_view extend_epilogue(Value user, Value operand) {
    const auto fixed = fixed_levels_.find(same_epilogue_.find(operand.id));
    if (fixed != fixed_levels_.end() && fixed->second < levels_.of.back()) {
      return "what follows a product is not all pointwise over it";
    }
    if (overlapping_level_ > 0 && levels_.of[operand.id] == overlapping_level_ &&
        levels_.of.back() > overlapping_level_) {
      return "the product runs while a collective is in flight";
    }
    const int ours = same_epilogue_.find(user.id);
    const int theirs = same_epilogue_.find(operand.id);
    const int matmuls = matmul_counts_[ours] + (ours != theirs ? matmul_counts_[theirs] : 0);
    if (matmuls > example_.target.tuning.most_products) {
      return "shared memory has no room for the tile of one more product";
    }
    const std::string_view reason = epilogues_.extend(user, operand);
    if (!reason.empty()) return reason;
    same_epilogue_.join(ours, theirs);
    matmul_counts_[same_epilogue_.find(ours)] = matmuls;
    return {};
  }

  Pending start(Value reduction) const {
    const Value operand = graph_[reduction].operands[0];
    Pending pending{rows_made(example_, reduction), example_.elements(operand)};
    int64_t rows = 1;
    for (const Digit& digit : pending.rows) rows *= digit.extent;
    const Tuning& tuning = example_.target.tuning;
    const int64_t serial = tuning.limits_each_row ? pending.weight / rows : pending.weight;
    if (serial > tuning.most_serial_elements && rows < tuning.fewest_rows) {
      pending.cannot_spread = "its rows are too few for threads to divide";
    } else if (graph_[reduction].is<Reduce>() && is_partial(graph_, operand)) {
      pending.cannot_spread = "it needs the partial results of every block";
    }
    return pending;
  }

  std::string_view check_same_rows(Value reduction, const Pending& theirs) const {
    const auto* reduce = graph_[reduction].as<Reduce>();
    const bool is_blocked = reduce != nullptr && reduce->blocks;
    const bool keeps_rows = is_blocked
                                ? theirs.cannot_spread.empty() &&
                                      blocks_take_whole_rows(example_, reduction, theirs.rows)
                                : theirs.rows == rows_read(example_, reduction);
    if (keeps_rows) return {};
    return is_partial(graph_, graph_[reduction].operands[0])
               ? kPartialResults
               : "a later reduction runs across its rows";
  }

  std::string_view inherit(Value user, int k, Pending theirs) {
    const bool spreads =
        example_.elements(user) > std::max(example_.elements(graph_[user].operands[k]),
                                           example_.target.tuning.most_serial_elements);
    if (spreads && !theirs.cannot_spread.empty()) return theirs.cannot_spread;
    const std::optional<Rows> rows = rows_in_user(example_, user, k, theirs.rows);
    if (!rows) return "a later operator takes elements from other rows of its reduction";
    std::optional<Pending>& ours = pending_[user.id];
    if (ours && ours->rows != *rows) return "it meets a reduction along other axes";
    theirs.rows = *rows;
    if (!ours) ours = std::move(theirs);
    return {};
  }

  const Example& example_;
  const Graph& graph_;
  const std::map<Value, std::string>& forced_;
  const std::multimap<Value, Value>& waits_;
  const graph::Chains chains_{graph_};
  std::vector<std::optional<Pending>> pending_;
  schedule::Epilogues epilogues_;
  DisjointSets same_epilogue_;
  /// By epilogue.
  std::vector<int> matmul_counts_;
  /// By epilogue, the level at which something outside it needs it.
  std::map<int, int> fixed_levels_;
  std::vector<int> uses_left_ = graph::count_uses(graph_);
  /// The bytes of this run's stored tensors, by the level of the last node that reads them.
  std::map<int, int64_t> spent_;
  /// The one after the last foreign collective. Later nodes go no earlier, so that it starts first.
  int overlapping_level_ = 0;
  Levels levels_;
};

}  // namespace

Levels assign_levels(const Example& example, const std::map<Value, std::string>& forced,
                     const std::multimap<Value, Value>& waits) {
  return Leveller(example, forced, waits).run();
}

}  // namespace frit::segment
