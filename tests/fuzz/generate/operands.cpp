#include "generate/operands.h"

#include <algorithm>
#include <iterator>

#include "generate/ops.h"
#include "values.h"

namespace frit::fuzz {
namespace {

Value broadcast_input(Builder& builder, const Shape& shape, DType dtype) {
  Random& random = builder.random();
  std::vector<PerCall> sizes = builder.sizes(shape);
  sizes.erase(sizes.begin(), sizes.begin() + random.below(std::ssize(sizes)));
  for (PerCall& size : sizes) {
    // An axis that stretches in only some calls needs a guard.
    const PerCall stretches = draw_per_call(builder, [&] { return random.percent(40); });
    for (size_t call = 0; call < size.size(); ++call) {
      if (stretches[call] != 0) size[call] = 1;
    }
  }
  return builder.add(graph::Broadcast{shape}, {builder.add_tensor_input(dtype, sizes)});
}

Value permuted_input(Builder& builder, const Shape& shape, DType dtype) {
  const std::vector<int> axes = builder.random().permutation(static_cast<int>(shape.size()));
  std::vector<PerCall> sizes(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    sizes[axes[axis]] = builder.values(shape[axis]);
  return builder.add(graph::Permute{axes}, {builder.add_tensor_input(dtype, sizes)});
}

Value reshaped_input(Builder& builder, const Shape& shape, DType dtype) {
  std::vector<PerCall> sizes = builder.sizes(shape);
  builder.random().shuffle(sizes);
  if (builder.random().percent(40)) sizes = {builder.values(sym::product(shape))};
  return builder.add(graph::Reshape{shape}, {builder.add_tensor_input(dtype, sizes)});
}

Value positions(Builder& builder, const Shape& shape, DType dtype) {
  const int axis = builder.random().below(std::ssize(shape));
  Shape column(shape.size() - axis, 1);
  column[0] = shape[axis];
  const Value iota = cast(builder, builder.add(graph::Iota{shape[axis]}), dtype);
  return builder.add(graph::Broadcast{shape}, {builder.add(graph::Reshape{column}, {iota})});
}

}  // namespace

DType draw_dtype(Random& random) {
  return random.percent(30) ? DType::Float32 : random.pick(kAllDTypes);
}

DType draw_dtype(Random& random, Op op) {
  std::vector<DType> accepted;
  std::ranges::copy_if(kAllDTypes, std::back_inserter(accepted),
                       [&](DType dtype) { return graph::accepts(op, dtype); });
  return random.pick(accepted);
}

int draw_axis(Builder& builder, Value x) {
  return builder.random().percent(35) ? builder.rank(x) - 1
                                      : builder.random().below(builder.rank(x));
}

PerCall draw_per_call(Builder& builder, const std::function<int64_t()>& draw) {
  PerCall values(builder.call_count(), draw());
  if (builder.is_symbolic() && builder.random().percent(30)) std::ranges::generate(values, draw);
  return values;
}

Expr draw_part(Builder& builder, const Expr& whole) {
  return sym::min(whole, draw_extent(builder.random(), builder.greatest(whole) + 1));
}

Value pick(Builder& builder, const std::function<bool(Value)>& suits) {
  std::vector<Value> candidates;
  std::ranges::copy_if(builder.pool(), std::back_inserter(candidates), suits);
  if (candidates.empty()) return builder.pool().front();
  return builder.random().percent(80) ? candidates.back() : builder.random().pick(candidates);
}

Value pick_any(Builder& builder) {
  return pick(builder, [](Value /*any*/) { return true; });
}

Value pick_operand(Builder& builder, Op op) {
  const Value x = pick(builder, [&](Value value) {
    const Accuracy accuracy = builder.accuracy(value);
    return accuracy.is_exact() && tolerates({op}, builder.dtype(value), accuracy);
  });
  if (graph::accepts(op, builder.dtype(x))) return x;
  return cast(builder, x, draw_dtype(builder.random(), op));
}

Value with_an_axis(Builder& builder, Value x) {
  return builder.rank(x) > 0 ? x : unsqueeze(builder, x, 0);
}

Value pick_with_an_axis(Builder& builder) { return with_an_axis(builder, pick_any(builder)); }

Value draw_scalar_operand(Builder& builder, DType dtype) {
  Random& random = builder.random();
  const int roll = random.below(100);
  if (roll < 55 && is_complex(dtype)) {
    const Value real = draw_scalar_operand(builder, part_dtype(dtype));
    return complex_of(builder, real, draw_scalar_operand(builder, part_dtype(dtype)));
  }
  if (roll < 55) return builder.add(graph::Constant{draw_scalar(dtype, random)});
  if (roll < 75) return builder.add_scalar_input(dtype);
  if (roll < 85) return builder.add_tensor_input(dtype, {});
  const Shape shape = builder.shape(pick_any(builder));
  const Expr size = shape.empty() || random.percent(30) ? sym::product(shape) : random.pick(shape);
  return cast(builder, builder.add(graph::SizeValue{size}), dtype);
}

Value pad_with_any(Builder& builder, const graph::Pad& pad, Value x) {
  const Value fill = draw_scalar_operand(builder, part_dtype(builder.dtype(x)));
  if (!is_complex(builder.dtype(x))) return builder.add(pad, {x, fill});
  return builder.add(graph::AsComplex{},
                     {builder.add(pad, {builder.add(graph::AsReal{}, {x}), fill})});
}

Value draw_tensor_operand(Builder& builder, const Shape& shape, DType dtype) {
  Random& random = builder.random();
  const std::vector<PerCall> sizes = builder.sizes(shape);
  std::vector<Value> alike;
  std::ranges::copy_if(builder.pool(), std::back_inserter(alike), [&](Value value) {
    const Accuracy accuracy = builder.accuracy(value);
    return accuracy.is_exact() && !accuracy.may_signal &&
           builder.sizes(builder.shape(value)) == sizes;
  });
  if (random.percent(alike.size() > 1 ? 50 : 10) && !alike.empty()) {
    return cast(builder, random.pick(alike), dtype);
  }
  if (shape.empty() || random.percent(45)) return builder.add_tensor_input(dtype, sizes);
  const auto source =
      random.pick({broadcast_input, broadcast_input, permuted_input, reshaped_input, positions});
  return source(builder, shape, dtype);
}

Value draw_operand(Builder& builder, const Shape& shape, DType dtype) {
  return builder.random().percent(25) ? draw_scalar_operand(builder, dtype)
                                      : draw_tensor_operand(builder, shape, dtype);
}

}  // namespace frit::fuzz
