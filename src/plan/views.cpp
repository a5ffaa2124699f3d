#include "plan/views.h"

#include <algorithm>

#include "schedule/ir/segment.h"

namespace frit::plan {

std::optional<View> find_view(const graph::Graph& graph, int output,
                              const std::vector<graph::Shape>& input_strides,
                              const std::vector<std::optional<View>>& earlier,
                              sym::Assumptions& assumptions) {
  const std::vector<graph::Output>& outputs = graph.outputs();
  const std::optional<int> family = outputs[output].family;
  graph::Value value = outputs[output].value;
  if (!outputs[output].may_be_view || outputs[output].axis_order || outputs[output].updates ||
      assumptions.example(sym::product(graph[value].shape)) == 0) {
    return std::nullopt;
  }

  segment::ViewIndex index(graph[value].shape, assumptions);
  const auto lies_in = [&](const graph::Shape& strides) {
    const std::optional<segment::Strided> place = index.within({strides});
    const auto is_forwards = [&](const sym::Expr& step) { return assumptions.holds(step); };
    return place && std::ranges::all_of(place->strides, is_forwards) && is_forwards(place->offset);
  };

  while (true) {
    const graph::Node& node = graph[value];
    if (const auto* input = node.as<graph::TensorInput>(); input != nullptr && !family) {
      // A view would show an updated input's new value.
      const bool stays = std::ranges::count(outputs, input->position, &graph::Output::updates) == 0;
      if (stays && lies_in(input_strides[input->position])) return View{input->position, index};
    }
    for (int other = 0; other < output; ++other) {
      const graph::Output& base = outputs[other];
      if (base.value != value || base.family != family || earlier[other] || base.updates) continue;
      // Without an order, the layout is a scheduler's to choose.
      if (base.axis_order ? lies_in(schedule::dense_strides(node.shape, *base.axis_order))
                          : index.suits_any_layout()) {
        return View{static_cast<int>(graph.inputs().size()) + other, index};
      }
    }
    if (!node.is_view()) return std::nullopt;
    index.step_back(graph, node);
    value = node.operands[0];
  }
}

}  // namespace frit::plan
