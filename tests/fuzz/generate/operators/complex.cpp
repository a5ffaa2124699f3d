// Complex tensors to and from their parts. The other generators move them, as they do any dtype.

#include <algorithm>
#include <array>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

DType draw_complex_dtype(Random& random) {
  return random.pick({DType::Complex64, DType::Complex64, DType::Complex128});
}

/// An exact one, from the pool or made from what is there.
Value pick_complex(Builder& builder) {
  const Value x = pick(builder, [&](Value value) { return builder.accuracy(value).is_exact(); });
  if (is_complex(builder.dtype(x))) return x;
  return cast(builder, x, draw_complex_dtype(builder.random()));
}

/// The parts may be approximate.
Value join_parts(Builder& builder) {
  Value real = pick_any(builder);
  if (!graph::accepts(Op::Sqrt, builder.dtype(real))) real = pick_operand(builder, Op::Sqrt);
  return complex_of(builder, real,
                    draw_tensor_operand(builder, builder.shape(real), builder.dtype(real)));
}

/// The axis of the parts has any stride, and its extent may be a symbol.
Value view_pairs_as_complex(Builder& builder) {
  Shape shape = builder.shape(pick_any(builder));
  shape.emplace_back(2);
  const DType dtype = part_dtype(draw_complex_dtype(builder.random()));
  return builder.add(graph::AsComplex{}, {draw_tensor_operand(builder, shape, dtype)});
}

Value take_parts(Builder& builder) {
  const Value z = pick_complex(builder);
  if (builder.random().percent(50)) return builder.add(graph::AsReal{}, {z});
  return part_of(builder, z, builder.random().below(2));
}

/// The second factor is often a table that all the rows share, as in a rotary embedding.
Value multiply_complex(Builder& builder) {
  Random& random = builder.random();
  const Value z = pick_complex(builder);
  const Shape shape = builder.shape(z);
  Shape own = shape;
  if (!own.empty() && random.percent(70)) own[random.below(std::max(builder.rank(z) - 1, 1))] = 1;
  const Value w = draw_operand(builder, own, builder.dtype(z));
  const auto parts = [&](Value x) {
    return std::array{builder.add(graph::Broadcast{shape}, {part_of(builder, x, 0)}),
                      builder.add(graph::Broadcast{shape}, {part_of(builder, x, 1)})};
  };
  const auto [a, b] = parts(z);
  const auto [c, d] = parts(w);
  const auto times = [&](Value x, Value y) { return apply(builder, Op::Mul, {x, y}); };
  const Value real = apply(builder, Op::Sub, {times(a, c), times(b, d)});
  return complex_of(builder, real, apply(builder, Op::Add, {times(a, d), times(b, c)}));
}

constexpr auto kComplexGenerators = std::to_array<Generator>({
    {3, join_parts},
    {3, view_pairs_as_complex},
    {2, take_parts},
    {3, multiply_complex},
});

}  // namespace

std::span<const Generator> complex_generators() { return kComplexGenerators; }

}  // namespace frit::fuzz
