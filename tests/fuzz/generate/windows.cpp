// Dynamic slices and update-slices, and the collectives and loops that work through them.

#include "generate/windows.h"

#include <array>
#include <memory>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// A start along an axis of extent `whole`, which is sometimes outside it.
Value draw_start(Builder& builder, const Expr& whole) {
  Random& random = builder.random();
  const DType dtype = random.pick({DType::Int32, DType::Int64});
  const int64_t limit = builder.greatest(whole) + 2;
  const int roll = random.below(100);
  if (roll < 20) {
    const PerCall starts = draw_per_call(builder, [&] { return random.between(-1, limit); });
    return builder.add(graph::SizeValue{builder.parameter(starts)});
  }
  if (roll < 50) return builder.add_index_input(dtype, {}, -1, whole + 1);
  const Value any = draw_scalar_operand(builder, dtype);
  if (roll < 60) return any;
  const Value rest = apply(builder, Op::Rem, {any, constant(builder, limit, dtype)});
  return apply(builder, Op::Abs, {rest});
}

Expr draw_part(Builder& builder, const Expr& whole) {
  return sym::min(whole, draw_extent(builder.random(), builder.greatest(whole) + 1));
}

Value slice_dynamically(Builder& builder, Value x, int axis, const Expr& extent) {
  const Value start = draw_start(builder, builder.extent(x, axis));
  return builder.add(graph::DynamicSlice{axis, extent}, {x, start});
}

/// With one rank, each gives back its operand.
Value communicate(Builder& builder, Value x) {
  // A sum of one float would lose the sign of a zero.
  const bool combines = !is_floating(builder.dtype(x)) && builder.random().percent(70);
  if (!combines) return builder.add(graph::Collective{CollectiveKind::AllGather}, {x});
  const auto kind =
      builder.random().pick({CollectiveKind::AllReduce, CollectiveKind::ReduceScatter});
  return builder.add(graph::Collective{kind, ops::Combine::Sum}, {x});
}

Value pick_tensor(Builder& builder) { return with_an_axis(builder, pick_any(builder)); }

Value dynamic_slice(Builder& builder) {
  const Value x = pick_tensor(builder);
  const int axis = draw_axis(builder, x);
  return slice_dynamically(builder, x, axis, draw_part(builder, builder.extent(x, axis)));
}

Value update_slice(Builder& builder) {
  const Value base = pick_tensor(builder);
  return update_a_slice(builder, base, builder.random().pick(builder.pool()));
}

Value collective(Builder& builder) { return communicate(builder, pick_tensor(builder)); }
Value loop(Builder& builder) { return carry_through_a_loop(builder, pick_tensor(builder)); }

constexpr auto kWindowGenerators = std::to_array<Generator>({
    {7, dynamic_slice},
    {5, update_slice},
    {2, collective},
    {2, loop},
});

}  // namespace

Value update_a_slice(Builder& builder, Value base, Value x) {
  Random& random = builder.random();
  const int axis = random.percent(50) ? 0 : draw_axis(builder, base);
  Shape shape = builder.shape(base);
  const Expr extent = draw_part(builder, shape[axis]);
  const bool is_alike = builder.dtype(x) == builder.dtype(base) && builder.shape(x) == shape;
  shape[axis] = extent;
  Value update = is_alike || random.percent(30)
                     ? slice_dynamically(builder, is_alike ? x : base, axis, extent)
                     : draw_tensor_operand(builder, shape, builder.dtype(base));
  if (random.percent(25)) update = communicate(builder, update);

  std::vector<Value> operands(2 + shape.size(), constant(builder, int64_t{0}, DType::Int64));
  operands[0] = base;
  operands[1] = update;
  operands[2 + axis] = draw_start(builder, builder.extent(base, axis));
  return builder.add(graph::UpdateSlice{}, std::move(operands));
}

Value carry_through_a_loop(Builder& builder, Value x) {
  Random& random = builder.random();
  const Shape shape = builder.shape(x);
  const DType dtype = builder.dtype(x);
  const int axis = draw_axis(builder, x);
  const Value other = random.percent(25) ? x : draw_tensor_operand(builder, shape, dtype);

  graph::Graph body;
  const Value trip = body.add(graph::ScalarInput{0, DType::Int64});
  const Value carried = body.add(graph::TensorInput{1, dtype, shape});
  const Value taken = body.add(graph::TensorInput{2, dtype, builder.shape(other)});
  const Value source = random.percent(50) ? carried : taken;
  const Value part = body.add(graph::DynamicSlice{axis, draw_part(builder, shape[axis])},
                              {source, body.add(graph::Elementwise{Op::Mul}, {trip, trip})});
  std::vector<Value> operands(2 + shape.size(), trip);
  operands[0] = carried;
  operands[1] = part;
  Value next = body.add(graph::UpdateSlice{}, std::move(operands));
  if (random.percent(40))
    next = body.add(graph::Slice{axis, shape[axis] - 1, shape[axis], -1}, {next});
  body.add_output({next});

  const Expr count =
      builder.parameter(draw_per_call(builder, [&] { return random.between(0, 4); }));
  const graph::Loop repeated{count, std::make_shared<const graph::Graph>(std::move(body))};
  return builder.add(graph::LoopResult{0}, {builder.add(repeated, {x, other})});
}

std::span<const Generator> window_generators() { return kWindowGenerators; }

}  // namespace frit::fuzz
