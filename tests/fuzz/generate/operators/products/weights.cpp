// Products whose second operand has arithmetic in it, as quantised weights have.

#include <array>

#include "generate/generators.h"
#include "generate/operators/products/factors.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

Value broadcast(Builder& builder, Value x, const Shape& shape) {
  return builder.shape(x) == shape ? x : builder.add(graph::Broadcast{shape}, {x});
}

Value low_nibble(Builder& builder, Value x) {
  return apply(builder, Op::And, {x, constant(builder, int64_t{15}, builder.dtype(x))});
}

/// Numbers from 0 to 15, [lines, groups, length], packed along the last axis.
Value draw_nibbles(Builder& builder, Shape shape) {
  Random& random = builder.random();
  const int64_t length = shape.back().constant_term();
  if (length % 8 == 0 && random.percent(30)) {
    shape.back() = length / 8;
    const DType word = random.pick({DType::Int32, DType::UInt32});
    const Value words = builder.add_tensor_input(word, builder.sizes(shape));
    shape.emplace_back(8);
    const Value places = cast(builder, builder.add(graph::Iota{8}), word);
    const Value shifts = apply(builder, Op::Mul, {places, constant(builder, int64_t{4}, word)});
    const Value shifted = apply(builder, Op::ShiftRight,
                                {broadcast(builder, unsqueeze(builder, words, 3), shape),
                                 broadcast(builder, shifts, shape)});
    return merge(builder, low_nibble(builder, shifted), 2);
  }
  shape.back() = length / 2;
  const DType dtype = random.pick({DType::UInt8, DType::UInt8, DType::Int8});
  const Value bytes = builder.add_tensor_input(dtype, builder.sizes(shape));
  Value high = apply(builder, Op::ShiftRight, {bytes, constant(builder, int64_t{4}, dtype)});
  if (dtype == DType::Int8) high = low_nibble(builder, high);
  std::vector<Value> halves = {low_nibble(builder, bytes), high};
  if (random.percent(30)) std::swap(halves[0], halves[1]);
  if (random.percent(60)) return builder.add(graph::Cat{2}, halves);
  for (Value& half : halves) half = unsqueeze(builder, half, 3);
  return merge(builder, builder.add(graph::Cat{3}, halves), 2);
}

Value look_up(Builder& builder, Value nibbles, DType dtype) {
  const Shape shape = builder.shape(nibbles);
  const Value table = builder.add_index_input(dtype, builder.sizes({16}), -8, 8);
  const Value places =
      cast(builder, replace_axes(builder, nibbles, 0, 3, {shape[0] * shape[1] * shape[2]}),
           DType::Int64);
  return replace_axes(builder, builder.add(graph::Gather{0}, {table, places}), 0, 1, shape);
}

/// Small whole numbers, [lines, groups, length].
Value draw_levels(Builder& builder, const Shape& shape, DType dtype) {
  Random& random = builder.random();
  if (shape.back().constant_term() % 2 != 0 || random.percent(30)) {
    return cast(builder, builder.add_index_input(DType::Int8, builder.sizes(shape), -8, 8), dtype);
  }
  const Value nibbles = draw_nibbles(builder, shape);
  if (random.percent(25)) return look_up(builder, nibbles, dtype);
  const Value levels =
      cast(builder, nibbles, random.pick({DType::Int8, DType::Int32, DType::Float32}));
  const Value middle = constant(builder, int64_t{8}, builder.dtype(levels));
  return cast(builder, apply(builder, Op::Sub, {levels, middle}), dtype);
}

/// `levels`, combined with a number for each line or each group.
Value with_group_values(Builder& builder, Op op, Value levels) {
  Random& random = builder.random();
  const Shape shape = builder.shape(levels);
  const Shape own = {shape[0], random.percent(25) ? 1 : shape[1], 1};
  const Value values = builder.add_index_input(draw_float(random), builder.sizes(own), -2, 3);
  return apply(builder, op,
               {levels, broadcast(builder, cast(builder, values, builder.dtype(levels)), shape)});
}

/// Its groups run along K, or else along N.
Value times_quantised_weight(Builder& builder) {
  Random& random = builder.random();
  const DType dtype = draw_float(random);
  const int64_t length = random.pick({3, 8, 16, 24, 32, 32, 32, 64, 128});
  const Shape shape = {draw_size(builder, random.pick({9, 70})),
                       draw_size(builder, random.pick({4, 4, 20, 600 / static_cast<int>(length)})),
                       length};
  Value weight = draw_levels(builder, shape, is_half(dtype) ? DType::Float32 : dtype);
  if (random.percent(30)) weight = with_group_values(builder, Op::Sub, weight);
  if (random.percent(85)) weight = with_group_values(builder, Op::Mul, weight);
  weight = merge(builder, cast(builder, weight, dtype), 1);

  const bool transposes = random.percent(75);
  const Expr rows = draw_size(builder, random.pick({1, 1, 8, 40, 200}));
  const Value x = draw_factor(builder, {rows, builder.extent(weight, transposes ? 1 : 0)}, dtype);
  return builder.add(graph::Matmul{transposes}, {x, weight});
}

/// Each matrix of the batch multiplies one that an index chooses.
Value times_chosen_experts(Builder& builder) {
  Random& random = builder.random();
  const DType dtype = draw_float(random);
  const Expr chosen = draw_size(builder, 3);
  const Expr k = draw_size(builder, 80);
  const Expr n = draw_size(builder, 80);
  const int experts = random.pick({1, 5});
  const Value weights = draw_factor(builder, {experts, k, n}, dtype);
  const Value choices =
      builder.add_index_input(DType::Int64, builder.sizes({chosen, 1, 1}), 0, experts);
  const Value picked =
      builder.add(graph::Gather{0}, {weights, broadcast(builder, choices, {chosen, k, n})});
  const Value x =
      draw_factor(builder, {chosen, draw_size(builder, random.pick({1, 8, 30})), k}, dtype);
  return builder.add(graph::Matmul{}, {x, picked});
}

constexpr auto kWeightGenerators = std::to_array<Generator>({
    {4, times_quantised_weight},
    {1, times_chosen_experts},
});

}  // namespace

std::span<const Generator> weight_generators() { return kWeightGenerators; }

}  // namespace frit::fuzz
