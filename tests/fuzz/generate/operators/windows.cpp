// Dynamic slices and update-slices, and the collectives and loops that work through them.

#include "generate/operators/windows.h"

#include <array>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/loops.h"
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

/// A start from 0 to `last`, for a slice that does not clamp.
Value draw_fitting_start(Builder& builder, const Expr& last) {
  Random& random = builder.random();
  const int roll = random.below(100);
  if (roll < 20) return builder.add(graph::SizeValue{draw_part(builder, last)});
  if (roll < 55) {
    return builder.add_index_input(random.pick({DType::Int32, DType::Int64}), {}, 0, last + 1);
  }
  const Value any = cast(builder, draw_start(builder, last), DType::Int64);
  const Value low = apply(builder, Op::Max, {any, constant(builder, int64_t{0}, DType::Int64)});
  return apply(builder, Op::Min, {low, builder.add(graph::SizeValue{last})});
}

/// Of a slice of `extent` elements along an axis of extent `whole`.
Value draw_start(Builder& builder, const Expr& whole, const Expr& extent, bool clamps) {
  return clamps ? draw_start(builder, whole) : draw_fitting_start(builder, whole - extent);
}

Value slice_dynamically(Builder& builder, Value x, int axis, const Expr& extent) {
  const bool clamps = builder.random().percent(50);
  const Value start = draw_start(builder, builder.extent(x, axis), extent, clamps);
  return builder.add(graph::DynamicSlice{axis, extent, clamps}, {x, start});
}

/// With one rank, each gives back its operand.
Value communicate(Builder& builder, Value x) {
  using enum CollectiveKind;
  using enum ops::Combine;
  Random& random = builder.random();
  const CollectiveKind kind = graph::accepts(Op::Cast, builder.dtype(x))
                                  ? random.pick({AllReduce, ReduceScatter, AllGather, AllToAll})
                                  : random.pick({AllGather, AllToAll});
  if (kind == AllGather) return builder.add(graph::Collective{kind}, {x});
  if (kind == AllToAll) return merge(builder, builder.add(graph::Collective{kind}, {x}), 0);
  ops::Combine combiner = random.pick({Sum, Prod, Min, Max});
  // A sum of one float may lose the sign of a zero.
  if (combiner == Sum && is_floating(builder.dtype(x))) combiner = Prod;
  return builder.add(graph::Collective{kind, combiner}, {x});
}

Value dynamic_slice(Builder& builder) {
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  return slice_dynamically(builder, x, axis, draw_part(builder, builder.extent(x, axis)));
}

Value update_slice(Builder& builder) {
  const Value base = pick_with_an_axis(builder);
  return update_a_slice(builder, base, builder.random().pick(builder.pool()));
}

/// A read or a write whose start, in a tensor or a scalar, is often just out of range.
Value slice_at_a_bad_start(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  Shape shape = builder.shape(x);
  const Expr whole = std::exchange(shape[axis], draw_part(builder, shape[axis]));
  const Expr end = whole - shape[axis] + 2;
  std::vector<Number> starts;
  for (const int64_t limit : builder.values(end))
    starts.emplace_back(random.between(-1, limit - 1));
  const DType dtype = random.pick({DType::Int32, DType::Int64});
  const Value start = random.percent(50) ? builder.add_index_input(dtype, {}, -1, end)
                                         : builder.add_scalar_input(dtype, starts);

  std::vector<Value> operands(2 + shape.size(), constant(builder, int64_t{0}, DType::Int64));
  operands[0] = x;
  operands[1] = draw_tensor_operand(builder, shape, builder.dtype(x));
  operands[2 + axis] = start;
  const Value result = random.percent(50)
                           ? builder.add(graph::DynamicSlice{axis, shape[axis]}, {x, start})
                           : builder.add(graph::UpdateSlice{}, std::move(operands));
  builder.allow_bad_index(result);
  return result;
}

Value collective(Builder& builder) { return communicate(builder, pick_with_an_axis(builder)); }
Value loop(Builder& builder) { return carry_through_a_loop(builder, pick_with_an_axis(builder)); }

constexpr auto kWindowGenerators = std::to_array<Generator>({
    {7, dynamic_slice},
    {5, update_slice},
    {1, slice_at_a_bad_start},
    {2, collective},
    {4, loop},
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

  std::vector<Value> operands(2 + shape.size(), constant(builder, int64_t{0}, DType::Int64));
  const bool clamps = random.percent(50);
  for (int along = 0; along < std::ssize(shape); ++along) {
    if (along != axis && !random.percent(20)) continue;
    if (along != axis) update = slice(builder, update, along, 0, draw_part(builder, shape[along]));
    operands[2 + along] =
        draw_start(builder, builder.extent(base, along), builder.extent(update, along), clamps);
  }
  operands[0] = base;
  operands[1] = random.percent(25) ? communicate(builder, update) : update;
  return builder.add(graph::UpdateSlice{clamps}, std::move(operands));
}

std::span<const Generator> window_generators() { return kWindowGenerators; }

}  // namespace frit::fuzz
