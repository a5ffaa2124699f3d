#include "graph/rebuild.h"

#include "support/match.h"
#include "symbolic/rewrite.h"

namespace frit::graph {

Operation map_sizes(Operation operation,
                    const std::function<sym::Expr(const sym::Expr&)>& replace) {
  const auto each = [&](auto&... sizes) { ((sizes = replace(sizes)), ...); };
  const auto all = [&](Shape& shape) {
    for (sym::Expr& extent : shape) each(extent);
  };
  match(
      operation, [&](TensorInput& input) { all(input.shape); },
      [&](SizeValue& size) { each(size.value); }, [&](Iota& iota) { each(iota.extent); },
      [&](Reshape& reshape) { all(reshape.shape); },
      [&](Broadcast& broadcast) { all(broadcast.shape); },
      [&](Slice& slice) { each(slice.start, slice.extent); },
      [&](Pad& pad) { each(pad.before, pad.after); }, [](auto& /*has_no_size*/) {});
  return operation;
}

Graph with_constant_shapes(const Graph& graph, std::span<const int64_t> parameters) {
  sym::Substitution values;
  for (int index = 0; index < graph.symbol_count(); ++index) {
    values.set({.index = index}, parameters[index]);
  }
  Graph result;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const Node& node = graph[value];
    result.add(map_sizes(node.operation, std::ref(values)), node.operands, node.label);
  }
  for (const Output& output : graph.outputs()) result.add_output(output);
  return result;
}

}  // namespace frit::graph
