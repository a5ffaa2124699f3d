#include "segment/reductions/scatters.h"

namespace frit::segment {
namespace {

using graph::Shape;
using graph::Value;

/// One thread stores so many updates in order sooner than two more kernels start.
constexpr int64_t kMostOrderedUpdates = 16;

Value spread(graph::Graph& graph, Value value, const Shape& shape) {
  return graph[value].shape == shape ? value : graph.add(graph::Broadcast{shape}, {value});
}

/// `indices` at their own rank, with an extent of 1 where they only repeat across other axes.
Value without_repeats(graph::Graph& graph, Value indices, int axis) {
  if (!graph[indices].is<graph::Broadcast>()) return indices;
  const Value source = graph[indices].operands[0];
  Shape shape = graph[source].shape;
  shape.insert(shape.begin(), graph[indices].rank() - shape.size(), 1);
  if (shape[axis] != graph[indices].shape[axis]) return indices;
  return graph[source].shape == shape ? source : graph.add(graph::Reshape{shape, false}, {source});
}

}  // namespace

Value add_settled_scatter(graph::Graph& graph, const graph::Scatter& scatter,
                          std::vector<Value> operands, sym::Assumptions& assumptions) {
  const int axis = scatter.axis;
  const Shape shape = graph[operands[2]].shape;
  if (assumptions.example(sym::product(shape)) == 0 ||
      assumptions.example(graph[operands[0]].shape[axis]) == 0 ||
      assumptions.decide(kMostOrderedUpdates - shape[axis])) {
    return graph.add(scatter, operands);
  }
  const Value indices = without_repeats(graph, operands[1], axis);
  Shape targets = graph[indices].shape;
  targets[axis] = graph[operands[0]].shape[axis];
  Shape along(shape.size(), 1);
  along[axis] = shape[axis];

  const Value numbers =
      graph.add(graph::Reshape{along, false}, {graph.add(graph::Iota{shape[axis]}, {})});
  const Value zero = graph.add(graph::Constant{Literal::of(int64_t{0}, DType::Int64)}, {});
  const Value last = graph.add(
      graph::Scatter{graph::Op::Max, axis},
      {spread(graph, zero, targets), indices, spread(graph, numbers, Shape(graph[indices].shape))});
  const Value winners = graph.add(graph::Gather{axis}, {last, indices});
  operands[1] = spread(graph, indices, shape);
  operands[2] = graph.add(graph::Gather{axis}, {operands[2], spread(graph, winners, shape)});
  return graph.add(scatter, operands);
}

}  // namespace frit::segment
