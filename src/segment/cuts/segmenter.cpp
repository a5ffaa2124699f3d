#include "segment/cuts/segmenter.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "graph/memory.h"
#include "segment/cuts/levels.h"
#include "segment/cuts/size_limits.h"
#include "support/disjoint_sets.h"
#include "support/text.h"

namespace frit::segment {
namespace {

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

/// For each node, whether a later kernel that needs it should read it from memory, rather than
/// compute it again from what is in memory anyway, or is cheaper to keep there. So a chain of cheap
/// operators is recomputed, and of a tensor and its cast the narrower is stored. What is stored for
/// a node that `is_needed_later` costs the nodes after it only a read.
std::vector<bool> cheaper_to_store(const Example& example, const std::vector<bool>& is_in_memory,
                                   const std::vector<bool>& is_needed_later) {
  const Graph& graph = example.graph;
  std::vector<bool> stores(graph.size());
  std::vector<Recipe> recipes(graph.size());
  // What is pointwise in the frame of a chain may be as large as its scores, so it is never stored.
  std::vector<bool> is_framed(graph.size());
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
    const bool must_store = is_in_memory[value.id] || node.is<Reduce, graph::Scan, graph::Matmul>();
    const auto is_in_frame = [&](Value operand) -> bool { return is_framed[operand.id]; };
    is_framed[value.id] = !must_store && (node.is<graph::Reindex>() ||
                                          std::ranges::any_of(node.operands, is_in_frame));
    const bool is_costly = from_memory < recipe.cost() || recipe.sources.size() > kMostSources;
    stores[value.id] = must_store || (is_costly && !is_framed[value.id]);
    if (stores[value.id]) recipe = {{{value, from_memory}}};
    if (!is_needed_later[value.id]) continue;
    for (auto& [source, cost] : recipe.sources) {
      cost = std::min(cost, static_cast<double>(example.bytes(source)));
    }
  }
  return stores;
}

/// The kernels that need a node.
struct Demand {
  int first = std::numeric_limits<int>::max();
  int last = -1;
  /// Why one of them cannot compute the reductions or matmuls behind it; empty if all can.
  std::string_view obstacle;

  bool exists() const { return last >= 0; }

  void add(const Demand& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
    if (obstacle.empty()) obstacle = other.obstacle;
  }
};

class Segmenter {
 public:
  Segmenter(const Example& example, const Storage& storage, const std::vector<bool>& views,
            bool inputs_overlap)
      : graph_(example.graph),
        landings_(storage.landings),
        forced_(forced_cuts(example)),
        levels_(assign_levels(example, forced_, storage.waits)),
        demands_(graph_.size()) {
    std::vector<bool> is_in_memory(graph_.size());
    for (const Value input : graph_.inputs()) is_in_memory[input.id] = graph_[input].rank() > 0;
    for (const auto& [value, reason] : forced_) is_in_memory[value.id] = true;
    std::vector<int> updates;
    for (int output = 0; output < std::ssize(views); ++output) {
      const Value value = graph_.outputs()[output].value;
      if (views[output] || example.elements(value) == 0) continue;
      const Value memory = graph::first_base(graph_, value);
      if (graph_.outputs()[output].updates) {
        if (memory != graph_.target_of(graph_.outputs()[output])) updates.push_back(output);
      } else if (memory != value || graph::is_row_major(graph_[value])) {
        lend_output(output, memory);
      } else {
        outputs_[value].push_back(output);
        is_in_memory[value.id] = true;
      }
    }
    add_updates(updates, storage.last_updates, inputs_overlap);
    cheaper_to_store_ = cheaper_to_store(example, is_in_memory, levels_.leaves_epilogue);
  }

  Segmentation run() && {
    for (const Value value : graph_.values() | std::views::reverse) place(value);
    std::ranges::reverse(segmentation_.cuts);
    for (auto& [key, results] : kernels_) {
      // Probes come last, since a schedule by hand numbers its stages by output.
      std::ranges::sort(results, {}, [&](const Piece::Result& result) {
        return std::tuple(graph_[result.value].is_probe(), result.output, result.value);
      });
      const auto [level, owner] = key;
      if (owner == Value{} || graph_[owner].is<graph::Scatter>()) {
        add_pieces(std::move(results), level);
      } else {
        segmentation_.pieces.push_back({.results = std::move(results), .node = owner});
      }
    }
    return std::move(segmentation_);
  }

 private:
  void add_pieces(std::vector<Piece::Result> results, int level) {
    const auto is_stored = [&](Value value) {
      const auto stored = stored_at_.find(value);
      return stored != stored_at_.end() && stored->second < level;
    };
    Piece whole = extract(graph_, std::move(results), is_stored);
    std::vector<std::vector<Piece::Result>> groups = group_by_scheduler(whole);
    if (groups.size() == 1) {
      segmentation_.pieces.push_back(std::move(whole));
      return;
    }
    for (std::vector<Piece::Result>& group : groups) {
      segmentation_.pieces.push_back(extract(graph_, std::move(group), is_stored));
    }
  }

  /// Has the steps that make an output work in its own memory from the start, if they can.
  void lend_output(int output, Value memory) {
    const std::optional<std::vector<int>>& order = graph_.outputs()[output].axis_order;
    const bool suits =
        !order || !graph::is_row_major(graph_[memory]) || std::ranges::is_sorted(*order);
    if (suits && !graph_[memory].is<graph::TensorInput>() && !outputs_.contains(memory)) {
      outputs_[memory] = {output};
    } else {
      add_copy(output, levels_.of[graph_.outputs()[output].value.id] + 1);
    }
  }

  /// An output that a kernel at `level` writes, wherever its value is computed.
  void add_copy(int output, int level) {
    const Value value = graph_.outputs()[output].value;
    kernels_[{level, Value{}}].push_back({value, output});
    demands_[value.id].add({level, level});
  }

  /// An input is overwritten only when every other kernel has read it: directly, with the last of
  /// what is computed from it, and after the checks; from a buffer, or beside other readers, after
  /// everything.
  void add_updates(const std::vector<int>& updates, const std::set<int>& last,
                   bool inputs_overlap) {
    if (updates.empty()) return;
    const auto value_of = [&](int output) { return graph_.outputs()[output].value; };
    const auto goes_last = [&](int output) {
      return graph_[value_of(output)].is_stored() || last.contains(output);
    };

    // Updates that read one another's targets must share a kernel.
    DisjointSets groups(graph_.size());
    std::vector<bool> reads_target(graph_.size());
    for (const int output : updates) {
      if (goes_last(output)) continue;
      const Value target = graph_.target_of(graph_.outputs()[output]);
      reads_target[target.id] = true;
      groups.join(target.id, value_of(output).id);
    }
    for (const Value value : graph_.values()) {
      for (const Value operand : graph_[value].operands) {
        if (!reads_target[operand.id]) continue;
        reads_target[value.id] = true;
        groups.join(value.id, operand.id);
      }
    }
    std::vector<int> group_levels(graph_.size(), levels_.after_checks);
    for (const Value value : graph_.values()) {
      int& level = group_levels[groups.find(value.id)];
      level = std::max(level, levels_.of[value.id] + (forced_.contains(value) ? 1 : 0));
    }

    int after_everything = levels_.run_ends.back() + 2;
    for (const int output : updates) {
      add_copy(output, goes_last(output) ? after_everything
                                         : group_levels[groups.find(value_of(output).id)]);
      after_everything += inputs_overlap ? 1 : 0;
    }
  }

  void place(Value value) {
    const Node& node = graph_[value];
    Demand demand = demands_[value.id];
    if (!levels_.is_fusing[value.id]) demand.obstacle = {};
    const bool is_output = outputs_.contains(value);
    if (!demand.exists() && !is_output && !node.is_stored()) return;

    const auto forced = forced_.find(value);
    const bool is_stuck = forced != forced_.end() || !demand.obstacle.empty() ||
                          demand.first > levels_.run_ends[value.id];
    const int level = is_stuck ? levels_.of[value.id] : demand.first;
    const bool is_input = node.is_input() || node.is<graph::DynamicSlice>();
    const bool is_cut = demand.last > level && cheaper_to_store_[value.id] && !is_input;
    if (is_cut) stored_at_[value] = level;
    if (is_cut && !landings_.contains(value) && !node.is<graph::Loop>()) {
      segmentation_.cuts.push_back(
          {value, forced != forced_.end() ? forced->second : reason_for(value, demand)});
    }
    if (is_cut || is_output || node.is_stored()) {
      add_results(value, level);
      demand = {level, level};
    }
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      Demand theirs = demand;
      if (const auto found = levels_.breaks.find({value, k}); found != levels_.breaks.end()) {
        theirs.obstacle = found->second;
      }
      demands_[node.operands[k].id].add(theirs);
    }
  }

  std::string reason_for(Value value, const Demand& demand) const {
    if (!demand.obstacle.empty()) return std::string(demand.obstacle);
    if (demand.last > levels_.run_ends[value.id])
      return "one kernel for all of it would be too large";
    return "several kernels need it, and reading it costs less than computing it";
  }

  void add_results(Value value, int level) {
    const Node& node = graph_[value];
    if (node.is<graph::UpdateSlice>()) return;  // Its update has landed.
    std::pair<int, Value> key{level, {}};
    if (node.is<graph::Scatter, graph::Sort, graph::Collective, graph::Loop>()) key.second = value;
    if (node.is<graph::LoopResult>()) key = {levels_.of[node.operands[0].id], node.operands[0]};
    std::vector<Piece::Result>& results = kernels_[key];
    if (node.is<graph::Loop>()) return;
    const auto outputs = outputs_.find(value);
    if (outputs == outputs_.end()) {
      results.push_back({value});
      return;
    }
    for (const int output : outputs->second) results.push_back({value, output});
  }

  const Graph& graph_;
  const std::map<Value, Value>& landings_;
  const std::map<Value, std::string> forced_;
  const Levels levels_;
  std::vector<bool> cheaper_to_store_;
  /// The outputs that a value is computed straight into.
  std::map<Value, std::vector<int>> outputs_;
  std::vector<Demand> demands_;
  std::map<Value, int> stored_at_;
  /// By level, and by the scatter, sort, collective or loop that has the step to itself.
  std::map<std::pair<int, Value>, std::vector<Piece::Result>> kernels_;
  Segmentation segmentation_;
};

}  // namespace

Segmentation cut_into_kernels(const Example& example, const Storage& storage,
                              const std::vector<bool>& views, bool inputs_overlap) {
  return Segmenter(example, storage, views, inputs_overlap).run();
}

std::string to_string(const Segmentation& segmentation) {
  std::string text;
  for (const Cut& cut : segmentation.cuts)
    text += strformat("cut at {}: {}\n", cut.value, cut.reason);
  for (int number = 0; const Piece& piece : segmentation.pieces) {
    if (piece.node) {
      text += strformat("segment {}: {} alone\n", number++, *piece.node);
      continue;
    }
    text += strformat("segment {}, from {} to [{}]:\n{}", number++, bracketed(piece.sources),
                      join(piece.results, ", ", &Piece::Result::value), piece.graph);
  }
  return text;
}

}  // namespace frit::segment
