#include "segment/storage/input_writes.h"

#include <algorithm>

#include "graph/effects.h"
#include "graph/memory.h"
#include "graph/passes/rebuild.h"

namespace frit::segment {

InputWrites::InputWrites(const Graph& graph, const std::set<int>& temporaries)
    : graph_(graph), last_steps_(graph.size(), -1) {
  for (const graph::Output& output : graph.outputs()) {
    if (output.updates && !temporaries.contains(*output.updates)) {
      targets_.insert(graph.target_of(output));
    }
  }
  find_steps();
  follow_updates();
  for (const Value value : graph.values()) {
    const Node& node = graph[value];
    int& last = last_steps_[value.id];
    for (const Value operand : node.operands) last = std::max(last, last_steps_[operand.id]);
    if (contains(value) || graph::communicates(node)) last = value.id;
    for (const Subject& subject : subjects_of(graph, value)) {
      last_step_before_error_ = std::max(last_step_before_error_, last_step_behind(subject.tensor));
    }
  }
}

void InputWrites::find_steps() {
  const std::vector<bool> is_needed = graph::needed_nodes(graph_);
  for (const Value value : graph_.values()) {
    const Node& node = graph_[value];
    const auto is_target = [&](int k) {
      return targets_.contains(graph::first_base(graph_, node.operands[k]));
    };
    if (!is_needed[value.id] || std::ranges::none_of(graph::written_operands(node), is_target)) {
      continue;
    }
    Step& step = steps_.emplace_back(Step{value});
    if (node.is<graph::Loop>()) continue;
    const std::vector<Subject> indices = subjects_of(graph_, value);
    if (indices.size() == 1 && sym::product(graph_[indices[0].tensor].shape) == 1) {
      step.only_index = indices[0];
    }
  }
  const auto is_written_last = [&](const graph::Output& output) {
    const Value target = graph_.target_of(output);
    return targets_.contains(target) && graph::first_base(graph_, output.value) != target;
  };
  if (std::ranges::any_of(graph_.outputs(), is_written_last)) steps_.push_back({{graph_.size()}});
  for (auto k = std::ssize(steps_) - 2; k >= 0; --k) {
    if (steps_[k].only_index != steps_[k + 1].only_index) steps_[k].only_index.reset();
  }
}

void InputWrites::follow_updates() {
  versions_ = targets_;
  for (const graph::Output& output : graph_.outputs()) {
    const Value target = graph_.target_of(output);
    if (!targets_.contains(target) || graph::first_base(graph_, output.value) != target) continue;
    for (Value version = output.value; version != target;
         version = graph::base_of(graph_, version).value()) {
      versions_.insert(version);
      const Node& node = graph_[version];
      const auto* result = node.as<graph::LoopResult>();
      updating_writes_.insert(result != nullptr ? Write{node.operands[0], result->position}
                                                : Write{version, 0});
    }
  }
}

bool InputWrites::contains(Value value) const {
  return std::ranges::binary_search(steps_, value, {}, &Step::position);
}

bool InputWrites::must_wait_for(const Subject& subject) const {
  const Value last{last_step_behind(subject.tensor)};
  const auto next = std::ranges::upper_bound(steps_, last, {}, &Step::position);
  return next != steps_.end() && next->only_index != subject;
}

bool InputWrites::needs_copy(Write write) const {
  return write.first.id <= last_step_before_error_ && !updating_writes_.contains(write) &&
         versions_.contains(graph_[write.first].operands[write.second]);
}

}  // namespace frit::segment
