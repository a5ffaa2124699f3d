#include "segment/layouts/layouts.h"

#include <map>
#include <utility>

#include "graph/windows.h"
#include "segment/layouts/copies.h"

namespace frit::segment {

graph::Rewritten lay_out_operands(const Example& example, const std::vector<Shape>& input_strides) {
  const Graph& source = example.graph;
  std::map<Value, std::vector<int>> orders;
  for (const graph::Output& output : source.outputs()) {
    if (output.axis_order && !source[output.value].is_view())
      orders[output.value] = *output.axis_order;
  }
  const std::vector<bool> reduces_windows = graph::find_window_reductions(source);

  graph::Rewritten result;
  Copies copies(result.graph, example, input_strides);
  result.rewrite(source, [&](Value value, const std::vector<Value>& operands) {
    const Node& node = source[value];
    const Value image = node.is<graph::Matmul>() ? add_gemm(copies, node, operands)
                        : reduces_windows[value.id]
                            ? add_window_reduction(copies, node, operands[0])
                            : result.graph.add(node.operation, operands);
    if (const auto order = orders.find(value); order != orders.end())
      copies.note_order(image, order->second);
    return image;
  });
  return result;
}

}  // namespace frit::segment
