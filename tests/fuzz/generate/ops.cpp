#include "generate/ops.h"

#include <utility>

namespace frit::fuzz {

Value apply(Builder& builder, Op op, std::vector<Value> operands) {
  return builder.add(graph::Elementwise{op}, std::move(operands));
}

Value constant(Builder& builder, const Number& number, DType dtype) {
  return builder.add(graph::Constant{Literal::of(number, dtype)});
}

Value cast(Builder& builder, Value x, DType dtype) {
  return builder.dtype(x) == dtype ? x : builder.add(graph::Elementwise{Op::Cast, dtype}, {x});
}

Value slice(Builder& builder, Value x, int axis, const Expr& start, const Expr& extent,
            int64_t step) {
  return builder.add(graph::Slice{axis, start, extent, step}, {x});
}

Value replace_axes(Builder& builder, Value x, int axis, int count, const Shape& extents) {
  Shape shape = builder.shape(x);
  const auto place = shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(place, extents.begin(), extents.end());
  return builder.add(graph::Reshape{std::move(shape)}, {x});
}

Value unsqueeze(Builder& builder, Value x, int axis) {
  return replace_axes(builder, x, axis, 0, {1});
}

Value merge(Builder& builder, Value x, int axis) {
  return replace_axes(builder, x, axis, 2, {builder.extent(x, axis) * builder.extent(x, axis + 1)});
}

}  // namespace frit::fuzz
