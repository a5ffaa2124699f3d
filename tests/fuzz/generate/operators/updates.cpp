#include <array>
#include <cstdlib>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/operators/loops.h"
#include "generate/operators/windows.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// The first input if it is free, so that the rest of the graph reads it too; or else a new one.
Value draw_target(Builder& builder, Value x) {
  const Value first = builder.pool().front();
  const bool suits = builder.rank(first) > 0 && !builder.is_updated(first);
  if (suits && builder.random().percent(50)) return first;
  return builder.add_tensor_input(builder.dtype(x), builder.sizes(builder.shape(x)));
}

/// Another input in the target's own memory, read as a tensor of the target's shape.
Value overlapping(Builder& builder, Value target, int axis) {
  const int64_t step = builder.random().pick({1, 1, 1, -1, 0});
  const bool is_shifted = step == 1 && builder.random().percent(65);
  const Expr whole = builder.extent(target, axis);
  const Expr dropped = is_shifted ? sym::min(whole, 1) : 0;
  const Value input = builder.add_overlapping_input(target, axis, whole - dropped, step);
  if (!is_shifted) return input;
  const Expr before = builder.random().percent(50) ? dropped : 0;
  return pad_with_any(builder, {axis, before, dropped - before}, input);
}

/// The target's old elements: mostly from places other than the one being written.
Value read_old(Builder& builder, Value target) {
  Random& random = builder.random();
  const int axis = draw_axis(builder, target);
  const Shape shape = builder.shape(target);
  const Expr& whole = shape[axis];
  const DType dtype = builder.dtype(target);
  const int roll = random.below(100);
  if (roll < 25) return target;
  if (roll < 45) {
    const int64_t shift = random.pick({-1, 1, 1, 17});
    if (builder.least(whole) < std::abs(shift)) return target;
    return pad_with_any(builder, {axis, shift, -shift}, target);
  }
  if (roll < 55) return slice(builder, target, axis, whole - 1, whole, -1);
  if (roll < 65) {
    return builder.add(graph::Broadcast{shape},
                       {slice(builder, target, axis, 0, sym::min(whole, 1))});
  }
  if (roll < 75 && graph::accepts(Op::Add, dtype)) {
    return builder.add(graph::Broadcast{shape}, {reduce_exactly(builder, target, Op::Add, {axis})});
  }
  return overlapping(builder, target, axis);
}

Value update_in_place(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const Value target = draw_target(builder, x);
  const Shape shape = builder.shape(target);
  const DType dtype = builder.dtype(target);

  const bool is_alike =
      builder.dtype(x) == dtype && builder.sizes(builder.shape(x)) == builder.sizes(shape);
  Value value = is_alike ? x : draw_tensor_operand(builder, shape, dtype);
  if (random.percent(85)) {
    const Value old = read_old(builder, target);
    const bool can_subtract = graph::accepts(Op::Sub, dtype) && builder.accuracy(value).is_exact();
    value = can_subtract
                ? apply(builder, Op::Sub, {old, value})
                : where(builder, draw_tensor_operand(builder, shape, DType::Bool), old, value);
  }
  builder.add_update(target, value);
  return random.percent(40) ? value : builder.pool().back();
}

Value scatter_into(Builder& builder, Value base) {
  const int axis = draw_axis(builder, base);
  Shape shape = builder.shape(base);
  const Expr whole = shape[axis];
  if (builder.least(whole) == 0) return base;
  shape[axis] = draw_extent(builder.random(), 4);
  const Value indices = draw_indices(builder, shape, whole);
  const Value updates = draw_tensor_operand(builder, shape, builder.dtype(base));
  return builder.add(graph::Scatter{std::nullopt, axis}, {base, indices, updates});
}

/// As when a cache is filled: a few slices of the target are replaced. Later operators may read it
/// as it was at any stage.
Value write_in_place(Builder& builder) {
  Random& random = builder.random();
  const Value target = draw_target(builder, pick_with_an_axis(builder));
  Value value = target;
  Value previous = target;
  for (int writes = random.pick({1, 1, 2, 3}); writes > 0; --writes) {
    if (random.percent(15)) builder.offer(value);
    if (random.percent(15)) {
      const int axis = draw_axis(builder, value);
      builder.offer(slice(builder, value, axis, 0, sym::min(builder.extent(value, axis), 1)));
    }
    const int roll = random.below(100);
    previous = value;
    value = roll < 40   ? scatter_into(builder, value)
            : roll < 85 ? update_a_slice(builder, value, random.pick(builder.pool()))
                        : carry_through_a_loop(builder, value);
  }
  builder.add_update(target, value);
  // One operator that reads both sides of a write forbids doing that in place.
  if (random.percent(15))
    return builder.add(graph::Cat{draw_axis(builder, value)}, {previous, value});
  return random.percent(40) ? value : builder.pool().back();
}

constexpr auto kUpdateGenerators = std::to_array<Generator>({
    {10, update_in_place},
    {7, write_in_place},
});

}  // namespace

std::span<const Generator> update_generators() { return kUpdateGenerators; }

}  // namespace frit::fuzz
