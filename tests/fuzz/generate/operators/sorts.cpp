// Sorts take only exact values, since an error could swap two that nearly tie.

#include <algorithm>
#include <array>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/operators/products/factors.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

constexpr std::array kKeyDTypes = {DType::Float32, DType::Float64, DType::Int32, DType::Int64};

/// The positions of the first `count` elements, or their values, or both.
Value add_sort(Builder& builder, Value keys, const Expr& count) {
  Random& random = builder.random();
  const Value order = builder.add(graph::Sort{count, random.percent(50)}, {keys});
  if (random.percent(25)) return order;
  if (random.percent(60)) builder.add_output({order});
  const Value source = random.percent(85)
                           ? keys
                           : draw_tensor_operand(builder, builder.shape(keys), draw_dtype(random));
  return builder.add(graph::Gather{builder.rank(keys) - 1}, {source, order});
}

/// Some keys are made to tie: a float's rounding leaves zeros of both signs.
Value sort_with_any_count(Builder& builder, Value keys) {
  Random& random = builder.random();
  const DType dtype = builder.dtype(keys);
  if (random.percent(25)) {
    keys = is_floating(dtype)
               ? apply(builder, Op::Trunc, {keys})
               : apply(builder, Op::And, {keys, constant(builder, ~int64_t{0x3c}, dtype)});
  }
  const Expr length = builder.shape(keys).back();
  const int roll = random.below(100);
  const Expr count = roll < 35 ? length
                     : roll < 70
                         ? draw_part(builder, length)
                         : sym::min(length, draw_size(builder, builder.greatest(length) + 1));
  return add_sort(builder, keys, count);
}

Value sort_any(Builder& builder) {
  const Value x = with_an_axis(builder, pick_operand(builder, Op::Lt));
  const bool is_key = std::ranges::count(kKeyDTypes, builder.dtype(x)) != 0;
  return sort_with_any_count(builder,
                             is_key ? x : cast(builder, x, builder.random().pick(kKeyDTypes)));
}

/// Rows that take a GPU several tiles, and that a CPU's threads share.
Value sort_long_rows(Builder& builder) {
  Random& random = builder.random();
  const int64_t longest = builder.is_for_gpu() ? 6000 : 29'000;
  const auto [rows, least, most] =
      random.pick<std::array<int64_t, 3>>({{9, 100, 1100}, {3, 1000, 3200}, {1, 3000, longest}});
  const Shape shape = {
      draw_size(builder, rows),
      builder.parameter(draw_per_call(builder, [&] { return random.between(least, most); }))};
  return sort_with_any_count(builder, draw_tensor_operand(builder, shape, random.pick(kKeyDTypes)));
}

/// A step between scores and their top-k. Most can be done for a chunk of rows at a time.
Value rescored(Builder& builder, Value x) {
  Random& random = builder.random();
  const Shape shape = builder.shape(x);
  const DType dtype = builder.dtype(x);
  const int last = builder.rank(x) - 1;
  const int axis = random.percent(60) ? last : random.below(last);
  switch (random.below(8)) {
    case 0: {
      const Value total = reduce_exactly(builder, x, random.pick({Op::Add, Op::Max}), {axis});
      return apply(builder, Op::Sub, {x, builder.add(graph::Broadcast{shape}, {total})});
    }
    case 1: return builder.add(graph::Scan{Op::Add, axis}, {as_ordered_terms(builder, x, Op::Add)});
    case 2: return builder.add(graph::Cat{axis}, {x, draw_tensor_operand(builder, shape, dtype)});
    case 3: return builder.add(graph::Permute{random.permutation(last + 1)}, {x});
    case 4:
      return last > 1 ? merge(builder, x, random.below(2)) : unsqueeze(builder, x, random.below(2));
    case 5: {
      const Value mask = draw_tensor_operand(builder, shape, DType::Bool);
      return where(builder, mask, x, draw_scalar_operand(builder, dtype));
    }
    default:
      return apply(builder, random.pick({Op::Add, Op::Mul}),
                   {x, draw_operand(builder, shape, dtype)});
  }
}

/// A product, a sum of differences between each row and each column, or a plain tensor.
Value draw_candidates(Builder& builder) {
  Random& random = builder.random();
  const auto draw_at_least = [&](int64_t least, int64_t more) {
    return draw_size(builder, more) + least;
  };
  Shape rows = {draw_at_least(4, 40)};
  if (random.percent(35)) rows.insert(rows.begin() + random.below(2), draw_at_least(1, 2));
  const Expr columns = draw_at_least(16, 70);
  const auto with = [&](const Shape& inner) {
    Shape shape = rows;
    shape.insert(shape.end(), inner.begin(), inner.end());
    return shape;
  };
  const Expr terms = draw_at_least(1, 4);
  const int roll = random.below(100);
  if (roll < 40)
    return times_new_operand(builder, draw_factor(builder, with({terms}), draw_float(random)),
                             columns);
  const DType dtype = random.pick(kKeyDTypes);
  const auto spread = [&](const Shape& own, const Shape& shape) {
    return builder.add(graph::Broadcast{shape}, {draw_tensor_operand(builder, own, dtype)});
  };
  if (roll < 70) {
    const Shape shape = with({columns});
    return apply(builder, Op::Sub, {spread(shape, shape), spread(with({1}), shape)});
  }
  const Shape shape = with({columns, terms});
  const Value differences =
      apply(builder, Op::Sub, {spread(with({1, terms}), shape), spread({columns, terms}, shape)});
  const int last = builder.rank(differences) - 1;
  return replace_axes(builder, reduce_exactly(builder, differences, Op::Add, {last}), last, 1, {});
}

/// A few of many computed candidates, which a loop finds if `Case::top_k_bytes` is small.
Value find_best_candidates(Builder& builder) {
  Random& random = builder.random();
  Value x = draw_candidates(builder);
  for (int steps = random.pick({0, 1, 1, 2, 3}); steps > 0; --steps) {
    // Another reader keeps it out of the loop.
    if (random.percent(10)) builder.add_output({x});
    x = rescored(builder, x);
  }
  const Expr length = builder.shape(x).back();
  const int64_t most = std::max<int64_t>(builder.least(length) / 8, 1);
  const Expr count =
      builder.parameter(draw_per_call(builder, [&] { return random.between(1, most); }));
  return add_sort(builder, x, count);
}

constexpr auto kSortGenerators = std::to_array<Generator>({
    {7, sort_any},
    {3, sort_long_rows},
    {7, find_best_candidates},
});

}  // namespace

std::span<const Generator> sort_generators() { return kSortGenerators; }

}  // namespace frit::fuzz
