#include "segment/storage/checks.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "graph/effects.h"
#include "graph/memory.h"
#include "schedule/ir/epilogue.h"
#include "segment/places/places.h"
#include "segment/storage/input_writes.h"
#include "segment/storage/probes.h"

namespace frit::segment {
namespace {

using Rule = Subject::Rule;

/// How much of a tensor the kernels compute, whatever their schedules. In rising order.
/// `Any` may be no element, and `Some` is at least one. `EachIndex` is at least one for each index
/// of a gather, as in `table[rows][:, 1:]`.
enum class Coverage : uint8_t { None, Any, Some, EachIndex, All };

/// Whether computing all of `node` reads all of one operand.
bool reads_all_of(const Example& example, const Node& node, int operand) {
  if (const auto* slice = node.as<graph::Slice>()) {
    return slice->extent == example.graph[node.operands[0]].shape[slice->axis];
  }
  if (node.is<graph::Unfold>()) return false;
  if (const auto* scatter = node.as<graph::Scatter>(); scatter != nullptr && operand == 2) {
    return scatter->combiner || example.target.scatters_in_order;
  }
  return operand != 0 || !node.is<graph::Gather, graph::DynamicSlice>();
}

/// How much of one operand is read, where `own` is computed of `node`.
Coverage part_read(const Example& example, const Node& node, Coverage own, int operand) {
  if (own == Coverage::All && reads_all_of(example, node, operand)) return Coverage::All;
  return node.is<graph::Cat>() ? Coverage::Any : std::min(own, Coverage::Some);
}

/// Whether the indices of `gather` only repeat along each of `axes`.
bool repeats_along(const Graph& graph, const Node& gather, const std::set<int>& axes) {
  const Node& indices = graph[gather.operands[1]];
  if (!indices.is<graph::Broadcast>()) return false;
  const Node& source = graph[indices.operands[0]];
  const int added = indices.rank() - source.rank();
  return std::ranges::all_of(
      axes, [&](int axis) { return axis < added || source.shape[axis - added] == 1; });
}

/// For each node, how much of it is computed for the outputs, the collectives, and the loops that
/// can fail. A kernel computes only the elements that it needs, so a slice or a gather hides the
/// rest of its operand, unless that is stored first.
std::vector<Coverage> find_coverage(const Example& example) {
  const Graph& graph = example.graph;
  std::vector<Coverage> coverage(graph.size());
  // For a node that is computed in full but for slices along some axes: those axes.
  std::map<Value, std::set<int>> sliced;
  const auto cover = [&](Value value, Coverage part) {
    if (example.elements(value) == 0) part = Coverage::Any;
    coverage[value.id] = std::max(coverage[value.id], part);
  };
  for (const graph::Output& output : graph.outputs()) cover(output.value, Coverage::All);
  for (const Value value : graph.values() | std::views::reverse) {
    const Node& node = graph[value];
    const bool is_step = node.is<graph::Collective, graph::Loop>() && has_effect(graph, node);
    if (coverage[value.id] == Coverage::None && !is_step) continue;
    if (node.is_stored()) cover(value, Coverage::All);
    if (coverage[value.id] == Coverage::All) sliced[value].clear();
    if (auto axes = sliced.extract(value)) {
      if (const auto* slice = node.as<graph::Slice>()) axes.mapped().insert(slice->axis);
      if (node.is<graph::Slice, graph::Elementwise>()) {
        for (const Value operand : node.operands) sliced.try_emplace(operand, axes.mapped());
      } else if (node.is<graph::Gather>() && repeats_along(graph, node, axes.mapped())) {
        cover(value, Coverage::EachIndex);
      }
    }
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      Value operand = node.operands[k];
      if (!node.is<graph::Matmul>()) {
        cover(operand, part_read(example, node, coverage[value.id], k));
        continue;
      }
      // A check on a view or a cast would put arithmetic into an operand that has none.
      cover(operand, std::min(coverage[value.id], Coverage::Some));
      while (schedule::passes_to_product(graph[operand]) && !graph[operand].is_partial_view())
        operand = graph[operand].operands[0];
      if (!graph[operand].operands.empty() && !graph[operand].is_partial_view())
        cover(operand, Coverage::All);
    }
  }
  return coverage;
}

/// Where a check can join work that is done anyway: on a node's result, or on one of its operands.
struct Site {
  Value node;
  std::optional<Value> operand;
};

class CheckPlacer {
 public:
  CheckPlacer(const Example& example, const std::set<int>& temporaries)
      : example_(example),
        source_(example.graph),
        coverage_(find_coverage(example)),
        writes_(source_, temporaries),
        last_readers_(source_.size()),
        places_(source_, example.assumptions, nullptr) {
    for (const Value value : source_.values()) {
      const Node& node = source_[value];
      const bool computes = node.is<graph::Elementwise, Reduce, graph::Scan>();
      if (!computes || coverage_[value.id] != Coverage::All) continue;
      for (const Value operand : node.operands) last_readers_[operand.id] = value;
    }
  }

  graph::Rewritten run() && {
    find_tests();
    result_.images.resize(source_.size());
    // A test that moves up may need an input that is declared later.
    for (const Value input : source_.inputs()) {
      if (!early_.empty()) copy(input);
    }
    for (const Value value : source_.values()) {
      if (writes_.contains(value)) add_early_tests(value);
      if (coverage_[value.id] != Coverage::None || source_[value].is_input())
        copy_with_checks(value);
      for (const Subject& subject : subjects_of(source_, value)) test_apart(subject);
    }
    result_.add_outputs(source_);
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
      const bool is_apart = is_early || is_for_host(subject);
      if (!is_apart && covered.contains(subject)) continue;
      if (const std::optional<Site> site = is_apart ? std::nullopt : site_for(subject)) {
        attached_.emplace(site->node, std::pair(subject, site->operand));
      } else {
        untested_.insert(subject);
      }
    }
  }

  bool is_for_host(const Subject& subject) {
    return subject.rule != Rule::IsIndex && places_.is_on_host(subject.tensor);
  }

  /// For a condition, a tensor of its shape that it is computed from, and that some kernel reads or
  /// computes in full. It needs nothing after that but pointwise operators, views and constants.
  std::optional<Site> site_for(const Subject& subject) const {
    // Where tests move up, a site might be copied before its check is attached.
    if (subject.rule != Rule::IsTrue || !writes_.empty()) return std::nullopt;
    // Of the tensors that are there anyway, the last that it needs, and the last of its shape.
    Value last;
    Value shared;
    std::set<Value, std::greater<>> needed = {subject.tensor};
    for (const Value value : needed) {  // Operands come later in this order, so it reaches them.
      const Node& node = source_[value];
      const bool is_whole = coverage_[value.id] == Coverage::All;
      if (node.is<graph::Constant, graph::SizeValue, graph::Iota>()) continue;
      if (!is_whole && (node.is<graph::Elementwise>() || node.is_view())) {
        needed.insert(node.operands.begin(), node.operands.end());
        continue;
      }
      if (!is_whole && !node.operands.empty()) return std::nullopt;
      last = std::max(last, value);
      if (is_whole && node.shape == source_[subject.tensor].shape) shared = std::max(shared, value);
    }
    if (shared == Value{}) return std::nullopt;
    if (shared == last && source_[shared].is<graph::Elementwise>()) return Site{shared};
    if (last_readers_[shared.id] > last) return Site{last_readers_[shared.id], shared};
    return std::nullopt;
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

  void copy_with_checks(Value value) {
    if (!attached_.contains(value)) {
      copy(value);
      return;
    }
    std::vector<Value> operands = source_[value].operands;
    for (Value& operand : operands) operand = with_checks(copy(operand), value, operand);
    add(value, std::move(operands));
    result_.images[value.id] = with_checks(result_.images[value.id], value, std::nullopt);
  }

  /// `tensor`, which cannot be computed without the checks attached to that operand of `node`, or
  /// else to its result.
  Value with_checks(Value tensor, Value node, std::optional<Value> operand) {
    for (auto [entry, end] = attached_.equal_range(node); entry != end; ++entry) {
      const auto& [subject, place] = entry->second;
      if (place != operand) continue;
      const Value test = add_test(graph_, copied(subject));
      tensor = graph_.apply(Op::Where, {test, tensor, tensor});
      result_.credit(first_nodes_.at(subject));
    }
    return tensor;
  }

  /// The image of `value`, which is added after all that it needs, unless it is there already.
  Value copy(Value value) {
    const auto is_copied = [&](Value each) { return result_.images[each.id].id >= 0; };
    for (const Value next : graph::missing_nodes(source_, value, is_copied)) {
      add(next, result_.images_of(source_[next].operands));
    }
    return result_.images[value.id];
  }

  void add(Value value, std::vector<Value> operands) {
    const Node& node = source_[value];
    for (const int k : graph::written_operands(node)) {
      if (!writes_.needs_copy({value, k})) continue;
      const graph::Boundary copy{.reason = "it is the copy that an update starts from",
                                 .is_row_major = !node.is<graph::Scatter>()};
      operands[k] = graph_.add(copy, {operands[k]});
    }
    result_.images[value.id] = graph_.add(node.operation, std::move(operands));
    result_.credit(value);
  }

  const Example& example_;
  const Graph& source_;
  const std::vector<Coverage> coverage_;
  const InputWrites writes_;
  /// For each node, the last operator that computes from all of it; an id of -1 for none.
  std::vector<Value> last_readers_;
  Places places_;
  std::map<Subject, Value> first_nodes_;
  /// Those that are yet to be tested apart from their nodes' own work.
  std::set<Subject> untested_;
  /// Those among them that writes wait for, by the last step that they must follow.
  std::multimap<int, Subject> early_;
  /// By node: a check, and the operand that it is attached to, if not to the result.
  std::multimap<Value, std::pair<Subject, std::optional<Value>>> attached_;
  graph::Rewritten result_;
  Graph& graph_ = result_.graph;
};

}  // namespace

graph::Rewritten place_checks(const Example& example, const std::set<int>& temporaries) {
  return CheckPlacer(example, temporaries).run();
}

bool blocks_writes(const Graph& graph, const Node& node) {
  return node.is_probe() || (node.is<graph::Loop>() && graph::can_fail(graph, node));
}

}  // namespace frit::segment
