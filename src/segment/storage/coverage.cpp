#include "segment/storage/coverage.h"

#include <algorithm>
#include <map>
#include <set>

#include "graph/effects.h"
#include "schedule/ir/epilogue.h"

namespace frit::segment {
namespace {

/// Whether computing all of `node` reads all of one operand.
bool reads_all_of(const Example& example, const Node& node, int operand) {
  if (const auto* slice = node.as<graph::Slice>()) {
    return slice->extent == example.graph[node.operands[0]].shape[slice->axis];
  }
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

}  // namespace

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
      // What lies behind the views and casts is stored for the matmul.
      cover(operand, std::min(coverage[value.id], Coverage::Some));
      while (schedule::passes_to_product(graph[operand])) operand = graph[operand].operands[0];
      if (!graph[operand].operands.empty()) cover(operand, Coverage::All);
    }
  }
  return coverage;
}

}  // namespace frit::segment
