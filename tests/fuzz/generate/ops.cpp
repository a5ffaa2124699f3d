#include "generate/ops.h"

#include <algorithm>
#include <utility>

namespace frit::fuzz {

Value apply(Builder& builder, Op op, std::vector<Value> operands) {
  return builder.add(graph::Elementwise{op}, std::move(operands));
}

Value constant(Builder& builder, const Number& number, DType dtype) {
  return builder.add(graph::Constant{Literal::of(number, dtype)});
}

Value computable(Builder& builder, Value x) {
  if (is_complex(builder.dtype(x))) return part_of(builder, x, 0);
  if (!is_float8(builder.dtype(x))) return x;
  return builder.add(graph::Elementwise{Op::Bitcast, DType::Int8}, {x});
}

Value cast(Builder& builder, Value x, DType dtype) {
  if (builder.dtype(x) == dtype) return x;
  if (is_float8(dtype))
    return builder.add(graph::Elementwise{Op::Bitcast, dtype}, {cast(builder, x, DType::UInt8)});
  if (is_complex(dtype)) {
    const Value real = cast(builder, x, part_dtype(dtype));
    return complex_of(builder, real, apply(builder, Op::Neg, {real}));
  }
  x = computable(builder, x);
  return builder.dtype(x) == dtype ? x : builder.add(graph::Elementwise{Op::Cast, dtype}, {x});
}

Value where(Builder& builder, Value condition, Value a, Value b) {
  if (!is_complex(builder.dtype(a))) return apply(builder, Op::Where, {condition, a, b});
  std::vector<Value> operands = {unsqueeze(builder, condition, builder.rank(condition)),
                                 builder.add(graph::AsReal{}, {a}),
                                 builder.add(graph::AsReal{}, {b})};
  Shape shape =
      builder.shape(std::ranges::max(operands, {}, [&](Value x) { return builder.rank(x); }));
  shape.back() = 2;
  for (Value& operand : operands) operand = builder.add(graph::Broadcast{shape}, {operand});
  return builder.add(graph::AsComplex{}, {apply(builder, Op::Where, std::move(operands))});
}

Value part_of(Builder& builder, Value z, int part) {
  const Value column = slice(builder, builder.add(graph::AsReal{}, {z}), builder.rank(z), part, 1);
  return replace_axes(builder, column, builder.rank(z), 1, {});
}

Value complex_of(Builder& builder, Value real, Value imaginary) {
  const int last = builder.rank(real);
  const Value pairs = builder.add(
      graph::Cat{last}, {unsqueeze(builder, real, last), unsqueeze(builder, imaginary, last)});
  return builder.add(graph::AsComplex{}, {pairs});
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
