#include "segment/strides.h"

#include <algorithm>
#include <cstdlib>

#include "schedule/ir/segment.h"
#include "support/transformed.h"

namespace frit::segment {
namespace {

Sizes strides_through_reshape(const Sizes& from, const Sizes& strides, const Sizes& to) {
  Sizes result(to.size());
  size_t axis = from.size();
  int64_t axis_step = 1;
  int64_t step = 1;
  for (size_t k = to.size(); k-- > 0; step *= to[k]) {
    while (axis > 0 && axis_step * from[axis - 1] <= step) axis_step *= from[--axis];
    result[k] = axis > 0 ? strides[axis - 1] * (step / axis_step) : 0;
  }
  return result;
}

Sizes guess_for(const Example& example, Value value, const std::vector<Shape>& input_strides,
                const std::vector<Sizes>& strides) {
  const Node& node = example.graph[value];
  if (const auto* input = node.as<graph::TensorInput>()) {
    return transformed(input_strides[input->position], [&](const Expr& stride) {
      return std::abs(example.assumptions.example(stride));
    });
  }
  const auto stored_elements = [&](Value operand) {
    const Sizes sizes = example.sizes(operand);
    int64_t count = sizes.empty() ? 0 : 1;
    for (size_t k = 0; k < sizes.size(); ++k) count *= strides[operand.id][k] != 0 ? sizes[k] : 1;
    return count;
  };
  Sizes result(node.shape.size(), 1);
  if (node.operands.empty() || example.elements(value) == 0) return result;
  const Value source = std::ranges::max(node.operands, {}, stored_elements);
  if (example.elements(source) == 0) return result;

  const Sizes& before = strides[source.id];
  const auto* boundary = node.as<graph::Boundary>();
  if (node.is<graph::Matmul, graph::Sort, graph::Collective, graph::LoopResult>() ||
      (boundary != nullptr && boundary->is_row_major)) {
    return example_strides(example, value, schedule::natural_order(node.rank()));
  }
  if (const auto* permute = node.as<graph::Permute>())
    return transformed(permute->axes, [&](int axis) { return before[axis]; });
  if (node.is<graph::Reshape>())
    return strides_through_reshape(example.sizes(source), before, example.sizes(value));
  if (const auto* unfold = node.as<graph::Unfold>()) {
    std::ranges::copy(before, result.begin());
    result.back() = before[unfold->axis];
    return result;
  }
  const Sizes from = example.sizes(source);
  for (size_t back = 1; back <= result.size(); ++back) {
    const bool is_new = back > from.size() || from[from.size() - back] == 1;
    result[result.size() - back] = is_new ? 0 : before[from.size() - back];
  }
  return result;
}

}  // namespace

std::vector<Sizes> guess_strides(const Example& example, const std::vector<Shape>& input_strides) {
  std::vector<Sizes> strides;
  guess_more_strides(example, input_strides, strides);
  return strides;
}

void guess_more_strides(const Example& example, const std::vector<Shape>& input_strides,
                        std::vector<Sizes>& strides) {
  for (Value value{static_cast<int>(strides.size())}; value.id < example.graph.size(); ++value.id)
    strides.push_back(guess_for(example, value, input_strides, strides));
}

Sizes example_strides(const Example& example, Value value, const std::vector<int>& order) {
  return transformed(schedule::dense_strides(example.graph[value].shape, order),
                     [&](const Expr& stride) { return example.assumptions.example(stride); });
}

}  // namespace frit::segment
