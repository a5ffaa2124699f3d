#include "segment/storage/overwrites.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <tuple>

#include "graph/memory.h"
#include "graph/passes/rebuild.h"
#include "segment/storage/checks.h"
#include "support/transformed.h"

namespace frit::segment {
namespace {

class OverwriteFinder {
 public:
  OverwriteFinder(const Example& example, bool may_write_inputs)
      : example_(example), graph_(example.graph), users_(graph_.size()) {
    const std::vector<bool> needed = graph::needed_nodes(graph_);
    for (const Value value : graph_.values()) {
      const Node& node = graph_[value];
      if (!needed[value.id] && !node.is_input()) continue;
      result_.order.push_back(value);
      for (const Value operand : node.operands) users_[operand.id].push_back(value);
    }
    for (const graph::Output& output : graph_.outputs()) {
      outputs_.insert(output.value);
      if (!output.updates) continue;
      new_values_.insert(output.value);
      if (may_write_inputs) targets_.insert(graph_.target_of(output));
    }
  }

  Overwrites run() && {
    find_landings();
    sort_nodes();
    for (const Value writer : result_.order) {
      for (const int operand : graph::written_operands(graph_[writer]))
        try_in_place({writer, operand});
    }
    return std::move(result_);
  }

 private:
  bool may_be_destroyed(Value value) const {
    return (graph_[value].is_stored() || targets_.contains(value)) && !outputs_.contains(value);
  }

  bool has_one_use(Value value) const {
    return users_[value.id].size() == 1 && !outputs_.contains(value);
  }

  /// A collective can write into an update's target only if that, and the starts, can be ready
  /// before it, with no other collective or write moved, and no check passed.
  void find_landings() {
    // For each node, the last place in the graph that a collective or a write behind it has.
    std::vector<int> latest(graph_.size(), -1);
    int last_check = -1;
    for (const Value value : result_.order) {
      const Node& node = graph_[value];
      if (blocks_writes(graph_, node)) last_check = value.id;
      int others = -1;
      for (int k = 0; k < std::ssize(node.operands); ++k) {
        if (k != 1) others = std::max(others, latest[node.operands[k].id]);
        latest[value.id] = std::max(latest[value.id], latest[node.operands[k].id]);
      }
      if (!node.is_stored() || node.is<graph::Boundary, graph::LoopResult>()) continue;
      latest[value.id] = value.id;
      if (!node.is<graph::UpdateSlice>()) continue;
      const std::optional<Value> collective = graph::collective_behind(graph_, node.operands[1]);
      if (!collective || !has_one_use(*collective) || !has_one_use(node.operands[1])) continue;
      const auto comes_later = [&](Value user) { return user != value && user > *collective; };
      const Value base = node.operands[0];
      if (targets_.contains(graph::first_base(graph_, base))) others = std::max(others, last_check);
      if (others >= collective->id ||
          (may_be_destroyed(base) && std::ranges::any_of(users_[base.id], comes_later))) {
        continue;
      }
      result_.landings[*collective] = value;
      latest[value.id] = collective->id;
    }
  }

  /// Keeps the graph's order, except that an update moves up to the collective that lands in it,
  /// and any other write moves down to its first user, past other readers of its base.
  void sort_nodes() {
    std::vector<std::tuple<int, int, int>> keys(graph_.size());
    for (const Value value : result_.order) {
      const Node& node = graph_[value];
      const bool waits = node.is<graph::Scatter, graph::UpdateSlice>() &&
                         may_be_destroyed(node.operands[0]) && !has_one_use(node.operands[0]);
      keys[value.id] = {waits ? graph_.size() : value.id, value.id, value.id};
    }
    for (const auto& [collective, update] : result_.landings) {
      for (const Value value : {collective, graph_[update].operands[1], update}) {
        keys[value.id] = {collective.id, update.id, value.id};
      }
    }
    for (const Value value : result_.order | std::views::reverse) {
      int& place = std::get<0>(keys[value.id]);
      for (const Value user : users_[value.id]) place = std::min(place, std::get<0>(keys[user.id]));
    }
    // Inputs keep their order, which is that of their positions.
    for (const Value input : graph_.inputs()) std::get<0>(keys[input.id]) = -1;
    std::ranges::sort(result_.order, {}, [&](Value value) { return keys[value.id]; });
    positions_.resize(graph_.size());
    for (int position = 0; const Value value : result_.order) positions_[value.id] = position++;
  }

  void try_in_place(Write write) {
    const Value writer = write.first;
    const Value base = graph_[writer].operands[write.second];
    if (!may_be_destroyed(base) || std::ranges::count(users_[base.id], writer) > 1) return;
    const auto is_later = [&](Value value) {
      return positions_[value.id] >= positions_[writer.id];
    };

    std::set<Value> readers(users_[base.id].begin(), users_[base.id].end());
    readers.erase(writer);
    if (std::ranges::any_of(readers, is_later)) return;
    std::set<Value> saved;
    // Users come later in the graph, so the loop reaches those that it adds.
    for (Value reader : readers) {
      if (graph_[reader].is_stored() || result_.saved.contains(reader)) continue;
      const std::vector<Value>& users = users_[reader.id];
      if (!new_values_.contains(reader) && std::ranges::none_of(users, is_later)) {
        readers.insert(users.begin(), users.end());
        continue;
      }
      while (graph_[reader].is<graph::Broadcast>()) reader = graph_[reader].operands[0];
      saved.insert(reader);
    }
    int64_t saved_bytes = 0;
    for (const Value value : saved) saved_bytes += example_.bytes(value);
    if (saved.contains(base) || saved_bytes >= example_.bytes(base)) return;

    if (graph_[writer].is<graph::UpdateSlice>()) avoid_landing_on_source(writer, readers);
    result_.saved.merge(saved);
    result_.in_place[write].assign(readers.begin(), readers.end());
  }

  /// A collective's result may not overlap its operand, except that an all-reduce may replace it.
  void avoid_landing_on_source(Value update, std::set<Value>& readers) {
    const std::vector<Value>& operands = graph_[update].operands;
    const std::optional<Value> collective = graph::collective_behind(graph_, operands[1]);
    if (!collective || !readers.contains(*collective)) return;
    const Node& node = graph_[*collective];
    if (node.as<graph::Collective>()->kind == CollectiveKind::AllReduce &&
        node.operands[0] == operands[0]) {
      readers.erase(*collective);
    } else {
      result_.landings.erase(*collective);
    }
  }

  const Example& example_;
  const Graph& graph_;
  std::vector<std::vector<Value>> users_;
  std::set<Value> outputs_;
  /// The outputs that update inputs. They are written last, so they count as needed afterwards.
  std::set<Value> new_values_;
  /// The inputs that may be written early.
  std::set<Value> targets_;
  /// Of each node, in the order.
  std::vector<int> positions_;
  Overwrites result_;
};

/// If so, everything that reads the target is in the stage that writes it, at the same index.
bool can_update_directly(const Graph& graph, const std::vector<graph::Output>& outputs,
                         const std::vector<std::vector<Value>>& users,
                         const std::vector<bool>& follows_matmul, const graph::Output& update) {
  const Value target = graph.target_of(update);
  const Shape& shape = graph[target].shape;
  std::set<Value> readers = {target};
  for (const Value reader : readers) {  // Users come later, so the loop reaches those that it adds.
    for (const Value user : users[reader.id]) {
      if (!graph[user].is<graph::Elementwise>() || graph[user].shape != shape) return false;
      readers.insert(user);
    }
  }
  const auto is_read = [&](const graph::Output& output) { return readers.contains(output.value); };
  if (!readers.contains(update.value)) return std::ranges::none_of(outputs, is_read);
  // A matmul has a kernel of its own, which another output that reads the target may not share.
  const auto is_another = [&](const graph::Output& output) {
    return is_read(output) && output.value != update.value;
  };
  return std::ranges::none_of(outputs, is_another) ||
         std::ranges::none_of(readers,
                              [&](Value reader) -> bool { return follows_matmul[reader.id]; });
}

/// Whether all that it reads is unchanged by every update, or is kept by an earlier kernel, or is
/// the element being written. Its code must be short, since all such updates share a kernel.
bool can_update_last(const Graph& graph, const std::set<Value>& targets,
                     const graph::Output& update) {
  constexpr size_t kMostNodes = 24;
  // Each with whether it is read at the element being written.
  std::set<std::pair<Value, bool>, std::greater<>> needed = {{update.value, true}};
  for (const auto& [value, is_aligned] : needed) {  // Operands come later, so it reaches them.
    const Node& node = graph[value];
    if (targets.contains(graph::first_base(graph, value)) &&
        !(is_aligned && value == graph.target_of(update)))
      return false;
    if (node.is_stored() || node.is<Reduce>()) continue;
    if (node.is<graph::Matmul, graph::Scan>() || needed.size() > kMostNodes) return false;
    for (const Value operand : node.operands)
      needed.emplace(operand, is_aligned && node.is<graph::Elementwise>() &&
                                  graph[operand].shape == node.shape);
  }
  return true;
}

/// Probes run before any update, so it does not matter how they alone read its target.
std::vector<bool> needed_beside_probes(const Graph& graph,
                                       const std::vector<graph::Output>& outputs) {
  std::vector<bool> is_needed(graph.size());
  for (const graph::Output& output : outputs) is_needed[output.value.id] = true;
  for (const Value value : graph.values() | std::views::reverse) {
    const Node& node = graph[value];
    if (node.is_stored() && !node.is_probe()) is_needed[value.id] = true;
    if (!is_needed[value.id]) continue;
    for (const Value operand : node.operands) is_needed[operand.id] = true;
  }
  return is_needed;
}

}  // namespace

Overwrites find_overwrites(const Example& example, bool may_write_inputs) {
  return OverwriteFinder(example, may_write_inputs).run();
}

std::vector<UpdateTime> time_updates(const Graph& graph, const std::vector<graph::Output>& outputs,
                                     bool inputs_overlap) {
  const std::vector<bool> is_beside_probes = needed_beside_probes(graph, outputs);
  std::vector<std::vector<Value>> users(graph.size());
  std::vector<bool> follows_matmul(graph.size());
  for (const Value value : graph.values()) {
    follows_matmul[value.id] = graph[value].is<graph::Matmul>();
    for (const Value operand : graph[value].operands) {
      if (is_beside_probes[value.id]) users[operand.id].push_back(value);
      if (follows_matmul[operand.id]) follows_matmul[value.id] = true;
    }
  }
  // A stored value is read in an earlier kernel than a direct update, or in the same stage.
  const auto needs_buffer = [&](const graph::Output& output) {
    if (!output.updates) return false;
    const Value memory = graph::first_base(graph, output.value);
    if (memory == graph.target_of(output)) return inputs_overlap;
    if (graph[output.value].is_stored()) return graph[memory].is<graph::TensorInput>();
    return inputs_overlap || !can_update_directly(graph, outputs, users, follows_matmul, output);
  };
  std::set<Value> targets;
  for (const graph::Output& output : outputs) targets.insert(graph.target_of(output));
  return transformed(outputs, [&](const graph::Output& output) {
    if (!needs_buffer(output)) return UpdateTime::WithReaders;
    const bool may_be_last = !inputs_overlap && !graph[output.value].is_stored() &&
                             can_update_last(graph, targets, output);
    return may_be_last ? UpdateTime::Last : UpdateTime::Buffered;
  });
}

}  // namespace frit::segment
