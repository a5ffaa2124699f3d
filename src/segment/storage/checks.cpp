#include "segment/storage/checks.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "graph/effects.h"
#include "graph/memory.h"
#include "segment/places/places.h"
#include "segment/storage/check_hosts.h"
#include "segment/storage/coverage.h"
#include "segment/storage/input_writes.h"
#include "segment/storage/probes.h"

namespace frit::segment {
namespace {

using graph::Node;
using graph::Value;
using Rule = Subject::Rule;

class CheckPlacer {
 public:
  CheckPlacer(const Example& example, const std::set<int>& temporaries)
      : example_(example),
        source_(example.graph),
        coverage_(find_coverage(example)),
        writes_(source_, temporaries),
        hosts_(source_, coverage_),
        places_(source_, example.assumptions, nullptr) {}

  graph::Rewritten run() && {
    find_tests();
    result_.images.resize(source_.size());
    // A test that moves up may need an input that is declared later.
    for (const Value input : source_.inputs()) {
      if (!early_.empty()) copy(input);
    }
    for (const Value value : source_.values()) {
      if (writes_.contains(value)) add_early_tests(value);
      const bool is_input = source_[value].is_input();
      if (coverage_[value.id] != Coverage::None || is_input) copy_with_riders(value);
      for (const Subject& subject : subjects_of(source_, value)) test_apart(subject);
    }
    for (graph::Output output : source_.outputs()) {
      output.value = result_.images[output.value.id];
      graph_.add_output(std::move(output));
    }
    return std::move(result_);
  }

 private:
  /// Decides how each node that can fail is tested.
  void find_tests() {
    std::set<Subject> covered;
    for (const Value value : source_.values()) {
      for (const Subject& subject : subjects_of(source_, value)) {
        first_nodes_.try_emplace(subject, value);
        const Coverage enough =
            subject.rule == Rule::IsStart ? Coverage::Some : Coverage::EachIndex;
        if (coverage_[value.id] >= enough) covered.insert(subject);
      }
    }
    for (const auto& [subject, first_node] : first_nodes_) {
      const bool is_early = writes_.must_wait_for(subject);
      if (is_early) early_.emplace(writes_.last_step_behind(subject.tensor), subject);
      if (is_early || is_for_host(subject)) {
        untested_.insert(subject);
      } else if (covered.contains(subject)) {
        continue;
      } else if (const std::optional<Host> host = host_for(subject)) {
        riders_.emplace(host->node, std::pair(subject, host->operand));
      } else {
        untested_.insert(subject);
      }
    }
  }

  bool is_for_host(const Subject& subject) {
    return subject.rule != Rule::IsIndex && places_.is_on_host(subject.tensor);
  }

  /// Where tests move up, a host might be copied before its rider.
  std::optional<Host> host_for(const Subject& subject) const {
    if (subject.rule != Rule::IsTrue || !writes_.empty()) return std::nullopt;
    return hosts_.find(subject.tensor);
  }

  void add_early_tests(Value write) {
    for (; !early_.empty() && early_.begin()->first < write.id; early_.erase(early_.begin())) {
      test_apart(early_.begin()->second);
    }
  }

  /// If it is among the untested.
  void test_apart(const Subject& subject) {
    if (untested_.erase(subject) == 0) return;
    const Subject image = copied(subject);
    if (is_for_host(subject)) {
      add_host_test(graph_, image);
    } else if (subject.rule != Rule::Runs) {
      add_probe(graph_, add_test(graph_, image), example_);
    }
    result_.credit(first_nodes_.at(subject));
  }

  Subject copied(Subject subject) {
    subject.tensor = copy(subject.tensor);
    return subject;
  }

  void copy_with_riders(Value value) {
    if (!riders_.contains(value)) {
      copy(value);
      return;
    }
    std::vector<Value> operands = source_[value].operands;
    for (Value& operand : operands) operand = carrying(copy(operand), value, operand);
    add(value, std::move(operands));
    result_.images[value.id] = carrying(result_.images[value.id], value, std::nullopt);
  }

  /// `tensor`, which cannot be computed without the checks that ride on that place of `host`.
  Value carrying(Value tensor, Value host, std::optional<Value> operand) {
    for (auto [rider, end] = riders_.equal_range(host); rider != end; ++rider) {
      const auto& [subject, place] = rider->second;
      if (place != operand) continue;
      const Value test = add_test(graph_, copied(subject));
      tensor = graph_.add(graph::Elementwise{graph::Op::Where}, {test, tensor, tensor});
      result_.credit(first_nodes_.at(subject));
    }
    return tensor;
  }

  /// The image of `value`, which is added after all that it needs, unless it is there already.
  Value copy(Value value) {
    std::set<Value> missing;
    for (std::vector<Value> pending = {value}; !pending.empty();) {
      const Value next = pending.back();
      pending.pop_back();
      if (result_.images[next.id].id >= 0 || !missing.insert(next).second) continue;
      pending.insert(pending.end(), source_[next].operands.begin(), source_[next].operands.end());
    }
    for (const Value next : missing) {
      std::vector<Value> operands = source_[next].operands;
      for (Value& operand : operands) operand = result_.images[operand.id];
      add(next, std::move(operands));
    }
    return result_.images[value.id];
  }

  void add(Value value, std::vector<Value> operands) {
    const Node& node = source_[value];
    for (const int k : graph::written_operands(node)) {
      if (!writes_.needs_copy({value, k})) continue;
      const graph::Boundary copy{"it is the copy that an update starts from",
                                 !node.is<graph::Scatter>()};
      operands[k] = graph_.add(copy, {operands[k]});
    }
    result_.images[value.id] = graph_.add(node.operation, std::move(operands));
    result_.credit(value);
  }

  const Example& example_;
  const graph::Graph& source_;
  const std::vector<Coverage> coverage_;
  const InputWrites writes_;
  const CheckHosts hosts_;
  Places places_;
  std::map<Subject, Value> first_nodes_;
  /// Those that are yet to be tested apart from their nodes' own work.
  std::set<Subject> untested_;
  /// Those among them that writes wait for, by the last step that they must follow.
  std::multimap<int, Subject> early_;
  /// By host: a check, and the operand that it rides on, if not on the result.
  std::multimap<Value, std::pair<Subject, std::optional<Value>>> riders_;
  graph::Rewritten result_;
  graph::Graph& graph_ = result_.graph;
};

}  // namespace

graph::Rewritten place_checks(const Example& example, const std::set<int>& temporaries) {
  return CheckPlacer(example, temporaries).run();
}

bool is_guard(const graph::Graph& graph, const Node& node) {
  return node.is_probe() || (node.is<graph::Loop>() && graph::can_fail(graph, node));
}

}  // namespace frit::segment
