#include <array>
#include <optional>
#include <string>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/windows.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// A bool tensor that is true at one place, and in some calls at none.
Value one_place(Builder& builder, const Shape& shape) {
  const Expr count = sym::product(shape);
  const int64_t most = builder.greatest(count);
  const Expr place = builder.parameter(draw_per_call(builder, [&] {
    return builder.random().pick<int64_t>({-1, 0, most - 1, builder.random().between(0, most)});
  }));
  const Value numbers =
      builder.add(graph::Reshape{shape, false}, {builder.add(graph::Iota{count})});
  return apply(builder, Op::Eq, {numbers, builder.add(graph::SizeValue{place})});
}

/// True whatever `x` holds, but computed from it.
Value tautology(Builder& builder, Value x) {
  const Value y = draw_operand(builder, builder.shape(x), builder.dtype(x));
  return apply(builder, Op::Or, {apply(builder, Op::Eq, {x, y}), apply(builder, Op::Ne, {x, y})});
}

void add_check(Builder& builder, Value condition) {
  builder.add(graph::Check{std::string(kCheckMessage)}, {condition});
}

Value check(Builder& builder) {
  Value condition = tautology(builder, pick_operand(builder, Op::Eq));
  if (builder.random().percent(50)) {
    const Value elsewhere = apply(builder, Op::Not, {one_place(builder, builder.shape(condition))});
    condition = apply(builder, Op::And, {condition, elsewhere});
    builder.allow_failed_check();
  }
  add_check(builder, condition);
  return builder.pool().back();
}

/// Zeros lie only outside this input, where a lane that should be inactive finds them.
Value check_an_input(Builder& builder) {
  const Value x =
      builder.add_tensor_input(DType::Int32, builder.sizes(builder.shape(pick_any(builder))),
                               /*is_divisor=*/true);
  add_check(builder, apply(builder, Op::Ne, {x, constant(builder, int64_t{0}, DType::Int32)}));
  return x;
}

/// A gather, a scatter or a division on `x`, which has an axis, with at most one bad element.
Value with_one_error(Builder& builder, Value x) {
  Random& random = builder.random();
  const Shape shape = builder.shape(x);
  const Value is_bad = one_place(builder, shape);
  const auto choose = [&](int64_t bad, int64_t good, DType dtype) {
    return apply(builder, Op::Where,
                 {is_bad, constant(builder, bad, dtype), constant(builder, good, dtype)});
  };
  if (is_integer(builder.dtype(x)) && random.percent(60)) {
    const Value quotient = apply(builder, Op::Div, {x, choose(0, 3, builder.dtype(x))});
    builder.allow_division_by_zero(quotient);
    return quotient;
  }
  const int axis = draw_axis(builder, x);
  const Value indices = choose(random.pick<int64_t>({-1, int64_t{1} << 40}), 0, DType::Int64);
  const Value result = random.percent(70)
                           ? builder.add(graph::Gather{axis}, {x, indices})
                           : builder.add(graph::Scatter{std::nullopt, axis}, {x, indices, x});
  builder.allow_bad_index(result);
  return result;
}

Value drop_an_error(Builder& builder) {
  Random& random = builder.random();
  const Value x = with_one_error(builder, pick_with_an_axis(builder));
  const int axis = draw_axis(builder, x);
  const int roll = random.below(100);
  if (roll < 25) return builder.pool().back();
  if (roll < 50) return x;
  return slice(builder, x, axis, 0, draw_part(builder, builder.extent(x, axis)));
}

/// An input is overwritten, whole or in a slice, with what may have met an error or beside it.
Value update_near_an_error(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const Value target = builder.add_tensor_input(builder.dtype(x), builder.sizes(builder.shape(x)));
  const Value source = random.percent(70) ? with_one_error(builder, random.pick({x, target})) : x;
  const int roll = random.below(100);
  const Value value = roll < 40   ? source
                      : roll < 80 ? update_a_slice(builder, target, source)
                                  : with_one_error(builder, target);
  const Value later = random.percent(50) ? with_one_error(builder, random.pick({x, value})) : value;
  builder.add_update(target, random.percent(75) ? value : later);
  return later;
}

/// A check cannot precede the write that it is computed from, which is not always the update.
Value check_after_a_write(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const Value target = builder.add_tensor_input(DType::Int32, builder.sizes(builder.shape(x)));
  const Value written = update_a_slice(builder, target, x);
  const Value elsewhere = apply(builder, Op::Not, {one_place(builder, builder.shape(written))});
  add_check(builder, apply(builder, Op::And, {tautology(builder, written), elsewhere}));
  builder.allow_failed_check();
  const int roll = random.below(100);
  builder.add_update(target, roll < 20   ? written
                             : roll < 60 ? update_a_slice(builder, written, written)
                                         : apply(builder, Op::Not, {written}));
  return builder.pool().back();
}

constexpr auto kErrorGenerators = std::to_array<Generator>({
    {5, check},
    {2, check_an_input},
    {3, drop_an_error},
    {3, update_near_an_error},
    {1, check_after_a_write},
});

}  // namespace

std::span<const Generator> error_generators() { return kErrorGenerators; }

}  // namespace frit::fuzz
