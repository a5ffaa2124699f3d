#include <algorithm>
#include <array>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

Value pick_numbers(Builder& builder) {
  return with_an_axis(builder, pick_operand(builder, Op::Add));
}

/// [a0, a1] and [b0, b1] become [a0, b0, a1, b1], by a stack and a flatten.
Value interleaved(Builder& builder, std::vector<Value> pieces, int axis) {
  for (Value& piece : pieces) piece = unsqueeze(builder, piece, axis + 1);
  return merge(builder, builder.add(graph::Cat{axis + 1}, std::move(pieces)), axis);
}

/// cat(-x[n/2:], x[:n/2]), often inside the rest of a rotary embedding.
Value rotate_halves(Builder& builder) {
  const Value x = pick_numbers(builder);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const Expr half = sym::floor_div(whole, 2);
  const Value low = slice(builder, x, axis, 0, half);
  const Value high = slice(builder, x, axis, half, whole - half);
  const Value rotated = builder.add(graph::Cat{axis}, {apply(builder, Op::Neg, {high}), low});
  if (builder.random().percent(40)) return rotated;
  const auto scaled = [&](Value y) {
    return apply(builder, Op::Mul,
                 {y, draw_tensor_operand(builder, builder.shape(x), builder.dtype(x))});
  };
  return apply(builder, Op::Add, {scaled(x), scaled(rotated)});
}

/// Each pair (a, b) becomes (-b, a).
Value rotate_pairs(Builder& builder) {
  const Value x = pick_numbers(builder);
  const int axis = draw_axis(builder, x);
  const Expr pairs = sym::floor_div(builder.extent(x, axis), 2);
  const Value even = slice(builder, x, axis, 0, pairs, 2);
  const Value odd = slice(builder, x, axis, 1, pairs, 2);
  return interleaved(builder, {apply(builder, Op::Neg, {odd}), even}, axis);
}

Value interleave(Builder& builder) {
  const Value x = pick_with_an_axis(builder);
  std::vector<Value> pieces = {x};
  for (int count = builder.random().pick({1, 1, 2, 3}); count > 0; --count) {
    pieces.push_back(draw_tensor_operand(builder, builder.shape(x), builder.dtype(x)));
  }
  return interleaved(builder, std::move(pieces), draw_axis(builder, x));
}

Value roll(Builder& builder) {
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const Expr amount =
      builder.parameter(draw_per_call(builder, [&] { return builder.random().between(-9, 9); }));
  const Expr shift = sym::mod(amount, sym::max(whole, 1));
  return builder.add(graph::Cat{axis}, {slice(builder, x, axis, whole - shift, shift),
                                        slice(builder, x, axis, 0, whole - shift)});
}

/// Each element combined with its neighbours.
Value stencil(Builder& builder) {
  const Value x = pick_numbers(builder);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const int reach = builder.random().pick({1, 2, 2, 4});
  const Value padded = builder.add(graph::Pad{axis, reach / 2, reach - reach / 2},
                                   {x, draw_scalar_operand(builder, builder.dtype(x))});
  Value sum = slice(builder, padded, axis, 0, whole);
  for (int tap = 1; tap <= reach; ++tap) {
    sum = apply(builder, Op::Sub, {slice(builder, padded, axis, tap, whole), sum});
  }
  return sum;
}

/// [a, b] becomes [a, b, a, b] or [a, a, b, b].
Value repeat(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  const int new_axis = axis + random.below(2);
  const Value single = unsqueeze(builder, x, new_axis);
  Shape shape = builder.shape(single);
  shape[new_axis] =
      builder.parameter(draw_per_call(builder, [&] { return random.pick({2, 2, 3, 4, 8}); }));
  return merge(builder, builder.add(graph::Broadcast{std::move(shape)}, {single}), axis);
}

/// A costly function of the inner axes alone, which is worth computing once for all the rows.
Value broadcast_table(Builder& builder) {
  Random& random = builder.random();
  const Value x = with_an_axis(builder, pick_operand(builder, Op::Sin));
  const DType dtype = builder.dtype(x);
  const Shape shape = builder.shape(x);
  const Shape inner(shape.begin() + 1 + random.below(std::max(builder.rank(x) - 1, 1)),
                    shape.end());
  const Op op = random.pick({Op::Rem, Op::NextAfter, Op::Div, Op::Sin, Op::Exp, Op::Atan});
  std::vector<Value> operands = {draw_tensor_operand(builder, inner, dtype)};
  if (graph::info(op).arity == 2) operands.push_back(draw_operand(builder, inner, dtype));
  const Value table = builder.add(graph::Broadcast{shape}, {apply(builder, op, operands)});
  if (builder.accuracy(table).is_exact()) return apply(builder, Op::Mul, {x, table});
  return apply(builder, Op::Where, {draw_tensor_operand(builder, shape, DType::Bool), x, table});
}

constexpr auto kIdiomGenerators = std::to_array<Generator>({
    {5, rotate_halves},
    {3, rotate_pairs},
    {3, interleave},
    {4, roll},
    {3, stencil},
    {4, repeat},
    {4, broadcast_table},
});

}  // namespace

std::span<const Generator> idiom_generators() { return kIdiomGenerators; }

}  // namespace frit::fuzz
