#include "compiler/call/host_scalars.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "graph/passes/arguments.h"
#include "graph/passes/rebuild.h"
#include "runtime/placement.h"
#include "support/fail.h"
#include "support/literal.h"
#include "symbolic/rewrite.h"

namespace frit::compiler {
namespace {

/// A loop's body takes the inputs that it does not carry as they are outside it. This makes those
/// among `operands` that are `swapped` of the other kind there too.
graph::Operation follow_into_body(graph::Operation operation,
                                  const std::vector<graph::Value>& operands,
                                  const std::set<graph::Value>& swapped) {
  auto* loop = std::get_if<graph::Loop>(&operation);
  if (loop == nullptr) return operation;
  const graph::Graph& source = *loop->body;
  std::set<graph::Value> swapped_inside;
  for (int k = loop->carried_count(); k < std::ssize(operands); ++k) {
    if (swapped.contains(operands[k])) swapped_inside.insert(source.inputs()[1 + k]);
  }
  graph::Graph body;
  for (const graph::Value value : source.values()) {
    const graph::Node& node = source[value];
    if (!swapped_inside.contains(value)) {
      body.add(follow_into_body(node.operation, node.operands, swapped_inside), node.operands,
               node.label);
    } else if (const auto* scalar = node.as<graph::ScalarInput>()) {
      body.add(graph::TensorInput{scalar->position, node.dtype});
    } else {
      body.add(graph::ScalarInput{node.as<graph::TensorInput>()->position, node.dtype});
    }
  }
  for (const graph::Output& output : source.outputs()) body.add_output(output);
  loop->body = std::make_shared<const graph::Graph>(std::move(body));
  return operation;
}

}  // namespace

std::vector<int> find_host_scalars(const graph::Graph& graph, std::span<const Argument> arguments,
                                   Device device) {
  std::vector<int> positions;
  if (device.is_cpu() || arguments.size() != graph.inputs().size()) return positions;
  for (int position = 0; position < std::ssize(arguments); ++position) {
    const auto* array = std::get_if<ArrayView>(&arguments[position]);
    const auto* input = graph[graph.inputs()[position]].as<graph::TensorInput>();
    if (array == nullptr || !runtime::is_host_scalar(*array)) continue;
    if (input == nullptr || input->dtype != array->dtype || !input->shape.empty()) continue;
    if (std::ranges::count(graph.outputs(), position, &graph::Output::updates) != 0) {
      fail("execute: input {} is updated in place, but is on cpu, and the call runs on {}; move it",
           position, device);
    }
    positions.push_back(position);
  }
  return positions;
}

graph::Graph with_kinds_swapped(const graph::Graph& graph, const std::vector<int>& positions) {
  std::set<graph::Value> swapped;
  for (const int position : positions) swapped.insert(graph.inputs()[position]);
  graph::Graph result;
  result.shardings = graph.shardings;
  // Each scalar has a symbol, so those of later inputs move.
  sym::Substitution moved;
  for (const graph::Value value : graph.values()) {
    const graph::Node& node = graph[value];
    const auto* tensor = node.as<graph::TensorInput>();
    const auto* scalar = node.as<graph::ScalarInput>();
    if (scalar != nullptr && swapped.contains(value)) {
      result.add_tensor_input(node.dtype, {});
    } else if (scalar != nullptr) {
      const graph::Value copy = result.add_scalar_input(node.dtype);
      moved.set(scalar->symbol, result[copy].as<graph::ScalarInput>()->symbol);
    } else if (tensor == nullptr) {
      result.add(follow_into_body(graph::map_sizes(node.operation, std::ref(moved)), node.operands,
                                  swapped),
                 node.operands, node.label);
    } else if (swapped.contains(value)) {
      result.add_scalar_input(node.dtype);
    } else {
      const graph::Value copy =
          result.add_tensor_input(node.dtype, graph::declared_extents(node.shape));
      for (int axis = 0; axis < node.rank(); ++axis) {
        if (const auto symbol = node.shape[axis].as_symbol()) {
          moved.set(*symbol, result[copy].shape[axis]);
        }
      }
    }
  }
  for (const graph::Output& output : graph.outputs()) result.add_output(output);
  return result;
}

std::vector<Argument> with_numbers(std::span<const Argument> arguments,
                                   const std::vector<int>& positions) {
  std::vector<Argument> result(arguments.begin(), arguments.end());
  for (const int position : positions) {
    result[position] = number_in(std::get<ArrayView>(arguments[position]));
  }
  return result;
}

}  // namespace frit::compiler
