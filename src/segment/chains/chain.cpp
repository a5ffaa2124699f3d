#include "segment/chains/chain.h"

#include <algorithm>

namespace frit::segment {

Value Frame::add(const graph::Operation& operation, const std::vector<Value>& operands) {
  return known_.add(graph, operation, operands);
}

Value Frame::apply(graph::Elementwise operation, std::vector<Value> operands) {
  Shape joint;
  for (const Value operand : operands) {
    const Shape& shape = graph[operand].shape;
    joint.resize(std::max(joint.size(), shape.size()), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) joint[axis] = shape[axis];
    }
  }
  for (Value& operand : operands) {
    if (graph[operand].rank() != 0) operand = broadcast(operand, joint);
  }
  return add(operation, operands);
}

Value Frame::cast(Value value, DType dtype) {
  if (graph[value].dtype == dtype) return value;
  const auto* known = graph[value].as<graph::Constant>();
  return known != nullptr ? add(graph::Constant{known->value.cast(dtype)})
                          : add(graph::Elementwise{Op::Cast, dtype}, {value});
}

Value Frame::constant(Number number, DType dtype) {
  return add(graph::Constant{Literal::of(number, dtype)});
}

Value Frame::broadcast(Value value, const Shape& shape) {
  return graph[value].shape == shape ? value : add(graph::Broadcast{shape}, {narrowest(value)});
}

Value Frame::narrowest(Value value) const {
  return graph[value].is<graph::Broadcast>() ? graph[value].operands[0] : value;
}

}  // namespace frit::segment
