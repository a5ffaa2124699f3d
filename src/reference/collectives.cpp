#include "reference/collectives.h"

#include <vector>

namespace frit::reference {
namespace {

using graph::Op;
using graph::Value;

Value combined(graph::Graph& graph, Value stack, Op combiner) {
  const DType dtype = graph[stack].dtype;
  const auto cast = [&](Value value, DType to) {
    return graph.add(graph::Elementwise{Op::Cast, to}, {value});
  };
  const Value wide = cast(stack, is_half(dtype) ? DType::Float32 : dtype);
  return cast(graph.add(graph::Reduce{combiner_for(combiner, dtype), {0}}, {wide}), dtype);
}

}  // namespace

graph::Graph share_of(const graph::Collective& collective, const ArrayView& operand, int rank) {
  std::vector<int64_t> extents = {collective.ranks};
  extents.insert(extents.end(), operand.sizes.begin(), operand.sizes.end());
  graph::Graph graph;
  Value value = graph.add_tensor_input(operand.dtype, extents);
  if (collective.combiner) value = combined(graph, value, graph::op_for(*collective.combiner));
  if (collective.kind == CollectiveKind::ReduceScatter ||
      collective.kind == CollectiveKind::AllToAll) {
    const int64_t rows = extents[1] / collective.ranks;
    value = graph.add(graph::Slice{1, rank * rows, rows}, {value});
  }
  graph.add_output({value});
  return graph;
}

}  // namespace frit::reference
