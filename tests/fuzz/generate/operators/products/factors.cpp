#include "generate/operators/products/factors.h"

#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/ops.h"

namespace frit::fuzz {

DType draw_float(Random& random) {
  return random.pick({DType::Float32, DType::Float32, DType::BFloat16, DType::BFloat16,
                      DType::Float16, DType::Float64});
}

Value draw_factor(Builder& builder, Shape shape, DType dtype) {
  Random& random = builder.random();
  if (random.percent(15)) {
    return small_and_whole(builder, draw_tensor_operand(builder, shape, dtype), Op::Add, dtype);
  }
  const auto rank = static_cast<int>(shape.size());
  const int axis = random.below(rank);
  const Expr extent = shape[axis];
  const int64_t step = random.percent(15) ? random.pick({1, 2}) : 0;
  if (step != 0) shape[axis] = extent * step + 1;
  const DType stored = random.percent(15) ? draw_float(random) : dtype;
  const Value input = builder.add_index_input(stored, builder.sizes(shape), -3, 4);
  return cast(builder, step != 0 ? slice(builder, input, axis, 1, extent, step) : input, dtype);
}

Value times_new_operand(Builder& builder, Value a, const Expr& columns) {
  Random& random = builder.random();
  const Shape own = builder.shape(a);
  const DType dtype = builder.dtype(a);
  if (own.size() <= 2 || random.percent(40)) {
    const bool transposes = random.percent(50);
    const Shape shape = transposes ? Shape{columns, own.back()} : Shape{own.back(), columns};
    return builder.add(graph::Matmul{transposes}, {a, draw_factor(builder, shape, dtype)});
  }
  Shape shape(own.begin(), own.end() - 2);
  for (Expr& extent : shape) {
    if (random.percent(25)) extent = 1;
  }
  shape.insert(shape.end(), {own.back(), columns});
  return builder.add(graph::Matmul{}, {a, draw_factor(builder, shape, dtype)});
}

Expr draw_size(Builder& builder, int64_t limit) {
  return builder.parameter(draw_per_call(builder, [&] {
    return builder.random().percent(50) ? draw_extent(builder.random(), limit)
                                        : builder.random().between(limit / 2, limit);
  }));
}

}  // namespace frit::fuzz
