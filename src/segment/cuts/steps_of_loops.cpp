#include "segment/cuts/steps_of_loops.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "segment/cuts/size_limits.h"

namespace frit::segment {
namespace {

/// Fewer kernels compile quickly enough, and fewer slices are often the fields of one record.
constexpr int64_t kFewestSteps = 32;

std::set<Value> find_steps_of_loops(const Example& example) {
  const Graph& graph = example.graph;
  // A graph that is one kernel anyway gains nothing.
  const std::vector<int> runs = runs_of_nodes(example);
  if (runs.empty() || runs.back() < 2) return {};
  std::map<std::pair<Value, int>, std::vector<Value>> by_axis;
  for (const Value value : graph.values()) {
    const auto* slice = graph[value].as<graph::Slice>();
    if (slice != nullptr && slice->step == 1)
      by_axis[{graph[value].operands[0], slice->axis}].push_back(value);
  }
  std::set<Value> steps;
  for (const auto& [place, slices] : by_axis) {
    int64_t elements = 0;
    for (const Value slice : slices) elements += example.elements(slice);
    if (std::ssize(slices) >= kFewestSteps && elements <= example.elements(place.first))
      steps.insert(slices.begin(), slices.end());
  }
  // An output that is a view stays one.
  for (const graph::Output& output : graph.outputs()) {
    for (Value value = output.value; graph[value].is_view(); value = graph[value].operands[0])
      steps.erase(value);
  }
  return steps;
}

bool is_in_memory(const Graph& graph, Value value) {
  while (graph[value].is_view()) value = graph[value].operands[0];
  return graph[value].is_input() || graph[value].is_stored();
}

}  // namespace

graph::Rewritten address_steps_of_loops(const Example& example) {
  const Graph& source = example.graph;
  const std::set<Value> steps = find_steps_of_loops(example);
  if (steps.empty()) return graph::Rewritten::unchanged(source);
  graph::Rewritten result;
  Graph& graph = result.graph;
  std::map<Value, Value> stored;
  result.rewrite(source, [&](Value value, const std::vector<Value>& operands) {
    if (!steps.contains(value)) return graph.add(source[value].operation, operands);
    const auto [whole, is_new] = stored.try_emplace(operands[0], operands[0]);
    if (is_new && !is_in_memory(graph, operands[0])) {
      whole->second = graph.add(
          graph::Boundary{.reason = "the steps of an unrolled loop read it", .is_row_major = true},
          operands);
    }
    const auto& slice = std::get<graph::Slice>(source[value].operation);
    return graph.add(graph::DynamicSlice{slice.axis, slice.extent},
                     {whole->second, graph.add(graph::SizeValue{slice.start})});
  });
  return result;
}

}  // namespace frit::segment
