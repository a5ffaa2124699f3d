#include "segment/levels.h"

#include <algorithm>
#include <functional>
#include <optional>

#include "schedule/segment.h"
#include "segment/rows.h"
#include "segment/size_limits.h"

namespace frit::segment {
namespace {

using graph::Node;
using graph::Value;

/// The reductions behind a node that its kernel may yet compute.
struct Pending {
  Rows rows;
  /// The most elements that one of them reads.
  int64_t weight = 0;
  /// Why they should not be computed again for a larger tensor; empty if they can be.
  std::string_view cannot_spread;
};

bool is_partial(const graph::Graph& graph, Value value) {
  while (graph[value].is<graph::Elementwise>() && graph[value].operands.size() == 1) {
    value = graph[value].operands[0];
  }
  return graph[value].is<graph::Reduce>();
}

class Leveller {
 public:
  Leveller(const Example& example, const std::map<Value, std::string>& forced)
      : example_(example), graph_(example.graph), forced_(forced), pending_(graph_.size()) {}

  Levels run() && {
    const std::vector<int> runs = runs_of_nodes(example_);
    std::vector<int> run_ends;
    for (Value value{0}; value.id < graph_.size(); ++value.id) {
      const size_t run = runs[value.id];
      const int floor = run == 0 ? 0 : run_ends[run - 1] + 1;
      run_ends.resize(run + 1, floor);
      levels_.of.push_back(floor);
      if (example_.elements(value) > 0) visit(value);
      run_ends[run] = std::max(run_ends[run], levels_.of.back());
      levels_.has_rows.push_back(pending_[value.id].has_value());
    }
    for (const int run : runs) levels_.run_ends.push_back(run_ends[run]);
    return std::move(levels_);
  }

 private:
  void visit(Value value) {
    const Node& node = graph_[value];
    const bool reduces = node.is<graph::Reduce, graph::Scan>();
    if (reduces) pending_[value.id] = start(value);

    // Where two disagree, the heavier stays.
    std::vector<int> order = schedule::natural_order(node.operands.size());
    std::ranges::stable_sort(order, std::greater(), [&](int k) {
      const std::optional<Pending>& theirs = pending_[node.operands[k].id];
      return theirs ? theirs->weight : 0;
    });
    for (const int k : order) {
      const Value operand = node.operands[k];
      bool is_later = forced_.contains(operand);
      if (const std::optional<Pending>& theirs = pending_[operand.id]; theirs && !is_later) {
        const std::string_view reason =
            reduces ? check_same_rows(value, *theirs) : inherit(value, k, *theirs);
        is_later = !reason.empty();
        if (is_later) levels_.breaks[{value, k}] = reason;
      }
      levels_.of.back() = std::max(levels_.of.back(), levels_.of[operand.id] + (is_later ? 1 : 0));
    }
  }

  Pending start(Value reduction) const {
    const Value operand = graph_[reduction].operands[0];
    Pending pending{rows_made(example_, reduction), example_.elements(operand)};
    int64_t rows = 1;
    for (const Digit& digit : pending.rows) rows *= digit.extent;
    if (pending.weight > kMostSerialElements && rows < kFewestRows) {
      pending.cannot_spread = "its rows are too few for threads to divide";
    } else if (graph_[reduction].is<graph::Reduce>() && is_partial(graph_, operand)) {
      pending.cannot_spread = "it needs the partial results of every block";
    }
    return pending;
  }

  std::string_view check_same_rows(Value reduction, const Pending& theirs) const {
    const auto* reduce = graph_[reduction].as<graph::Reduce>();
    const bool is_blocked = reduce != nullptr && reduce->blocks;
    if (is_blocked ? theirs.cannot_spread.empty() &&
                         blocks_take_whole_rows(example_, reduction, theirs.rows)
                   : theirs.rows == rows_read(example_, reduction))
      return {};
    return is_partial(graph_, graph_[reduction].operands[0])
               ? "it holds partial results, which a second stage reduces"
               : "a later reduction runs across its rows";
  }

  std::string_view inherit(Value user, int k, Pending theirs) {
    const bool spreads = example_.elements(user) >
                         std::max(example_.elements(graph_[user].operands[k]), kMostSerialElements);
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
  const graph::Graph& graph_;
  const std::map<Value, std::string>& forced_;
  std::vector<std::optional<Pending>> pending_;
  Levels levels_;
};

}  // namespace

Levels assign_levels(const Example& example, const std::map<Value, std::string>& forced) {
  return Leveller(example, forced).run();
}

}  // namespace frit::segment
