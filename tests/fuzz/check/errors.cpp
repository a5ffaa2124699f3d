#include "check/errors.h"

#include <cstring>
#include <string_view>
#include <utility>

#include "frit/error.h"
#include "graph/effects.h"
#include "graph/passes/arguments.h"
#include "reference/interpreter.h"
#include "reference/window.h"

namespace frit::fuzz {
namespace {

using graph::Value;

void gather_alone(const Groups& /*groups*/, const ArrayView& own, const Array& all) {
  std::memcpy(all.data(), own.data, all.layout().byte_count());
}

/// The program as far as `last`, which is its one output.
Case cut_after(Case test, Value last) {
  const graph::Graph source = std::exchange(test.graph, {});
  std::vector<Value> images(source.size());
  for (Value value{0}; value.id < source.size(); ++value.id) {
    const graph::Node& node = source[value];
    if (node.is<graph::TensorInput>()) {
      images[value.id] =
          test.graph.add_tensor_input(node.dtype, graph::declared_extents(node.shape));
    } else if (node.is<graph::ScalarInput>()) {
      images[value.id] = test.graph.add_scalar_input(node.dtype);
    } else if (value <= last) {
      std::vector<Value> operands = node.operands;
      for (Value& operand : operands) operand = images[operand.id];
      images[value.id] = test.graph.add(node.operation, std::move(operands));
    }
  }
  test.graph.add_output({images[last.id]});
  return test;
}

/// The tensor that `value` may be made from in place.
std::optional<Value> earlier_version(const graph::Graph& graph, Value value) {
  const graph::Node& node = graph[value];
  if (const auto* result = node.as<graph::LoopResult>()) {
    return graph[node.operands[0]].operands[result->position];
  }
  return node.is<graph::Scatter, graph::UpdateSlice>() ? std::optional(node.operands[0])
                                                       : std::nullopt;
}

State first_state(const ArrayView& input) {
  Array elements(Layout::row_major(input.dtype, {input.sizes.begin(), input.sizes.end()}));
  reference::Window(input).copy_to(reference::Window(elements.view()));
  return {std::move(elements)};
}

}  // namespace

std::optional<std::string> expected_error(const Case& test, const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    std::string message = error.what();
    const auto says = [&](std::string_view words) {
      return message.find(words) != std::string::npos;
    };
    const bool is_bad_index =
        error.kind() == Error::Kind::Index &&
        (says("is out of range for an axis of extent") || says("since the slice fits only at"));
    if (test.may_index_out_of_range && is_bad_index) return message;
    if (test.may_divide_by_zero && says("by zero")) return message;
    if (test.may_fail_a_check && says(kCheckMessage)) return message;
    throw;
  }
}

std::optional<std::vector<Array>> expected_results(const Case& test,
                                                   std::span<const Argument> arguments) {
  std::optional<std::vector<Array>> results;
  expected_error(test,
                 [&] { results = reference::interpret(test.graph, arguments, {0, gather_alone}); });
  return results;
}

States states_after_error(const Case& test, std::span<const Argument> arguments) {
  const graph::Graph& graph = test.graph;
  States states;
  for (const graph::Output& output : graph.outputs()) {
    if (!output.updates) continue;
    const Value target = graph.inputs()[*output.updates];
    std::vector<State> allowed = {first_state(std::get<ArrayView>(arguments[*output.updates]))};
    std::optional<Value> version = output.value;
    bool is_known = true;
    for (; version && version != target; version = earlier_version(graph, *version)) {
      const graph::Node& node = graph[*version];
      is_known &= !node.is<graph::LoopResult>() || !can_fail(graph, graph[node.operands[0]]);
      const auto results = expected_results(cut_after(test, *version), arguments);
      if (results) {
        allowed.push_back({results->front(), test.accuracies[version->id]});
      }
    }
    if (!version) allowed.erase(allowed.begin() + 1, allowed.end());
    if (is_known) states.emplace(*output.updates, std::move(allowed));
  }
  return states;
}

}  // namespace frit::fuzz
