#include "segment/storage/probes.h"

#include "graph/effects.h"
#include "graph/memory.h"
#include "schedule/ir/trace.h"
#include "support/fail.h"

namespace frit::segment {
namespace {

using Rule = Subject::Rule;

/// A tensor that has the same values as `value`, with no repeats or rearranging.
Value distinct_elements(const Graph& graph, Value value) {
  while (graph[value].is<graph::Broadcast, graph::Reshape, graph::Permute>()) {
    value = graph[value].operands[0];
  }
  return value;
}

/// A gather from a constant checks its indices, and loads nothing.
Value add_index_test(Graph& graph, Value indices, const Expr& extent) {
  if (graph[indices].dtype != DType::Int64) indices = graph.cast(indices, DType::Int64);
  if (graph[indices].rank() == 0)
    indices = graph.add(graph::Reshape{.shape = {1}, .infers = false}, {indices});
  Shape shape = graph[indices].shape;
  shape[0] = extent;
  const Value truth = graph.constant(true, DType::Bool);
  return graph.add(graph::Gather{0}, {graph.add(graph::Broadcast{shape}, {truth}), indices});
}

/// Of a node that can fail, and is no slice.
Subject subject_of(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (node.is<graph::Loop>()) return {value, Rule::Runs};
  if (const auto* check = node.as<graph::Check>()) {
    return {.tensor = distinct_elements(graph, node.operands[0]), .message = check->message};
  }
  const Value second = distinct_elements(graph, node.operands[1]);
  if (node.is<graph::Elementwise>()) return {second, Rule::IsNonzero};
  return {second, Rule::IsIndex, schedule::indexed_extent(graph, value)};
}

}  // namespace

std::vector<Subject> subjects_of(const Graph& graph, Value value) {
  const Node& node = graph[value];
  if (!graph::can_fail(graph, node)) return {};
  if (!node.is<graph::DynamicSlice, graph::UpdateSlice>()) return {subject_of(graph, value)};
  std::vector<Subject> subjects;
  for (const auto& [start, last] : graph::checked_starts(graph, node)) {
    subjects.push_back({start, Rule::IsStart, last + 1});
  }
  return subjects;
}

Value add_test(Graph& graph, const Subject& subject) {
  switch (subject.rule) {
    case Rule::IsTrue: return graph.add(graph::Check{subject.message}, {subject.tensor});
    case Rule::IsNonzero: {
      const Value zero = graph.constant(false, graph[subject.tensor].dtype);
      const Value is_nonzero = graph.apply(Op::Ne, {subject.tensor, zero});
      return graph.add(graph::Check{std::string(graph::kDivisionByZero)}, {is_nonzero});
    }
    case Rule::IsIndex:
    case Rule::IsStart: return add_index_test(graph, subject.tensor, subject.extent);
    case Rule::Runs: break;
  }
  unreachable();
}

void add_host_test(Graph& graph, const Subject& subject) {
  if (subject.rule != Rule::IsStart) {
    add_test(graph, subject);
    return;
  }
  const Value last = graph.add(graph::SizeValue{subject.extent - 1});
  graph.add(graph::Check{.is_of_start = true}, {subject.tensor, last});
}

void add_probe(Graph& graph, Value test, const Example& example) {
  const Shape shape = graph[test].shape;
  if (!example.assumptions.holds(example.target.tuning.most_serial_elements -
                                 sym::product(shape))) {
    Reduce all{Op::And};
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != 1) all.axes.push_back(axis);
    }
    test = graph.add(all, {test});
  }
  graph.add(graph::Boundary{.reason = "it is checked", .is_probe = true}, {test});
}

}  // namespace frit::segment
