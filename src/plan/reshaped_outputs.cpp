#include "plan/reshaped_outputs.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "schedule/ir/segment.h"
#include "segment/places/view_index.h"

namespace frit::plan {
namespace {

using graph::Value;

/// Whether some row-major stride of one shape neither divides nor is divided by one of the other's.
bool conflict(const graph::Shape& a, const graph::Shape& b, const sym::Assumptions& assumptions) {
  std::set<int64_t> strides;
  for (const graph::Shape* shape : {&a, &b}) {
    for (const sym::Expr& stride : segment::row_major_strides(*shape)) {
      strides.insert(std::max<int64_t>(assumptions.example(stride), 1));
    }
  }
  const auto leaves_rest = [](int64_t small, int64_t large) { return large % small != 0; };
  return std::ranges::adjacent_find(strides, leaves_rest) != strides.end();
}

/// Adds to `result` the elements of `value` in the shape that they had before such a reshape, if
/// only operators on that one tensor follow it.
std::optional<Value> before_last_reshape(ReshapedOutputs& result, Value value,
                                         const sym::Assumptions& assumptions) {
  graph::Graph& graph = result.graph;
  const auto is_tensor = [&](Value operand) { return graph[operand].rank() > 0; };
  std::vector<Value> chain;
  while (graph[value].is<graph::Elementwise>() &&
         std::ranges::count_if(graph[value].operands, is_tensor) == 1) {
    chain.push_back(value);
    value = *std::ranges::find_if(graph[value].operands, is_tensor);
  }
  if (!graph[value].is<graph::Reshape>()) return std::nullopt;
  Value early = graph[value].operands[0];
  if (chain.empty() && graph[early].is<graph::Collective>()) return early;
  if (!graph[early].is<graph::Elementwise>() ||
      !conflict(graph[value].shape, graph[early].shape, assumptions)) {
    return std::nullopt;
  }
  for (const Value link : chain | std::views::reverse) {
    std::vector<Value> operands = graph[link].operands;
    std::ranges::replace_if(operands, is_tensor, early);
    early = graph.add(graph[link].operation, std::move(operands));
    result.credit(link);
  }
  return early;
}

/// The tensors whose memory an output may come to share.
std::vector<bool> possible_bases(const graph::Graph& graph) {
  std::vector<bool> is_base(graph.size());
  for (const graph::Output& output : graph.outputs()) {
    if (output.may_be_view) is_base[output.value.id] = true;
  }
  for (const Value value : graph.values() | std::views::reverse) {
    if (is_base[value.id] && graph[value].is_view()) is_base[graph[value].operands[0].id] = true;
  }
  return is_base;
}

/// A layout is asked for by a permute that moves nothing. Without it the output's memory is the
/// tensor's own, and other kernels read it there.
Value before_copies(const graph::Graph& graph, Value value, const std::vector<bool>& is_base) {
  while (const auto* permute = graph[value].as<graph::Permute>()) {
    const Value operand = graph[value].operands[0];
    if (!std::ranges::is_sorted(permute->axes) || is_base[operand.id]) break;
    value = operand;
  }
  return value;
}

}  // namespace

ReshapedOutputs defer_last_reshapes(const graph::Graph& graph,
                                    const sym::Assumptions& assumptions) {
  ReshapedOutputs result{graph::Rewritten::unchanged(graph)};
  const std::vector<bool> is_base = possible_bases(graph);
  for (graph::Output& output : result.graph.take_outputs()) {
    if (!output.updates) output.value = before_copies(graph, output.value, is_base);
    const bool is_row_major = !output.axis_order || std::ranges::is_sorted(*output.axis_order);
    if (is_row_major && !output.updates) {
      if (const auto early = before_last_reshape(result, output.value, assumptions)) {
        result.shapes[static_cast<int>(result.graph.outputs().size())] = graph[output.value].shape;
        output.value = *early;
        output.axis_order = schedule::natural_order(result.graph[*early].shape.size());
      }
    }
    result.graph.add_output(std::move(output));
  }
  return result;
}

}  // namespace frit::plan
