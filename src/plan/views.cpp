#include "plan/views.h"

#include <algorithm>
#include <utility>

#include "schedule/segment.h"
#include "schedule/views.h"
#include "symbolic/polynomial.h"

namespace frit::plan {

using graph::Value;
using sym::Expr;

std::optional<View> View::find(const graph::Graph& graph, int output,
                               const std::vector<graph::Shape>& input_strides,
                               const std::vector<std::optional<View>>& earlier,
                               sym::Assumptions& assumptions) {
  const std::vector<graph::Output>& outputs = graph.outputs();
  const std::optional<int> family = outputs[output].family;
  Value value = outputs[output].value;
  if (!outputs[output].may_be_view || outputs[output].axis_order || outputs[output].updates ||
      assumptions.example(sym::product(graph[value].shape)) == 0) {
    return std::nullopt;
  }

  View view(assumptions);
  for (int axis = 0; axis < graph[value].rank(); ++axis) {
    const sym::Symbol variable{sym::Symbol::Role::Loop, axis};
    view.scope_ = view.scope_.with_loop({variable, 0, graph[value].shape[axis]});
    view.index_.push_back(graph[value].shape[axis] == 1 ? Expr(0) : variable);
  }
  const auto works = [&](int base, const graph::Shape& strides) {
    view.base_ = base;
    runtime::Tensor tensor;
    return view.describe(strides, tensor) &&
           std::ranges::all_of(tensor.strides,
                               [&](const Expr& stride) { return assumptions.holds(stride); }) &&
           assumptions.holds(tensor.alias.value().offset);
  };
  const auto is_linear = [](const Expr& position) {
    return std::ranges::all_of(sym::summands(position), [](const sym::Summand& part) {
      return part.varying == 1 || part.varying.as_symbol();
    });
  };

  while (true) {
    const graph::Node& node = graph[value];
    if (const auto* input = node.as<graph::TensorInput>(); input != nullptr && !family) {
      // A view would show an updated input's new value.
      const bool stays = std::ranges::count(outputs, input->position, &graph::Output::updates) == 0;
      if (stays && works(input->position, input_strides[input->position])) return view;
    }
    for (int other = 0; other < output; ++other) {
      // The layout of a base may be the scheduler's to choose, so the view must suit any.
      const auto& order = outputs[other].axis_order;
      if (outputs[other].value == value && outputs[other].family == family && !earlier[other] &&
          !outputs[other].updates && (order || std::ranges::all_of(view.index_, is_linear)) &&
          works(static_cast<int>(graph.inputs().size()) + other,
                schedule::dense_strides(
                    node.shape, order.value_or(schedule::natural_order(node.shape.size()))))) {
        return view;
      }
    }
    if (!node.is_view()) return std::nullopt;
    view.index_ = schedule::index_in_operand(graph, node, std::move(view.index_), view.scope_);
    value = node.operands[0];
  }
}

bool View::describe(const graph::Shape& base_strides, runtime::Tensor& tensor) const {
  Expr offset = schedule::Placement{{}, base_strides}.offset(index_, scope_);
  tensor.strides.clear();
  for (const sym::LoopRange& loop : scope_.loops()) {
    const std::optional<sym::Linear> line = sym::as_linear(offset, loop.variable);
    if (!line || line->slope.varies()) return false;
    tensor.strides.push_back(loop.end == 1 ? 1 : line->slope);
    offset = line->rest;
  }
  tensor.alias = {base_, offset};
  return true;
}

}  // namespace frit::plan
