#include <algorithm>
#include <array>
#include <ranges>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// A sum of more terms could be off by so much that a narrower float would show it.
constexpr int64_t kMostRoundedTerms = 1000;

Value pick_terms(Builder& builder, Op combiner) {
  return with_an_axis(builder, pick_operand(builder, combiner));
}

Value spread_like(Builder& builder, Value reduced, Value x) {
  return builder.add(graph::Broadcast{builder.shape(x)}, {reduced});
}

Value reduce_numbers(Builder& builder, Value x, const std::vector<int>& axes) {
  const Op combiner = builder.random().pick({Op::Add, Op::Add, Op::Add, Op::Max, Op::Min, Op::Mul});
  return reduce_exactly(builder, x, combiner, axes);
}

/// `x`, combined with a reduction of itself. Some arithmetic may be done on the reduced shape.
Value normalized(Builder& builder, Value x, const std::vector<int>& axes) {
  Random& random = builder.random();
  Value reduced = reduce_numbers(builder, x, axes);
  if (random.percent(40)) {
    reduced = apply(builder, Op::Mul,
                    {reduced, draw_operand(builder, builder.shape(reduced), builder.dtype(x))});
  }
  return apply(builder, random.pick({Op::Sub, Op::Sub, Op::Add, Op::Mul}),
               {x, spread_like(builder, reduced, x)});
}

Value reduce(Builder& builder) {
  const Op combiner = draw_combiner(builder.random());
  const Value x = pick_terms(builder, combiner);
  const std::vector<int> axes = draw_axes(builder, x);
  const Value reduced = reduce_exactly(builder, x, combiner, axes);
  if (builder.random().percent(50)) return reduced;
  Shape kept = builder.shape(x);
  for (const int axis : axes | std::views::reverse) kept.erase(kept.begin() + axis);
  return builder.add(graph::Reshape{kept}, {reduced});
}

/// A sum of arbitrary floats. With no negative term nothing cancels, so in any order each of the n
/// additions is off by at most half a step of the total, and a step may halve across a power of 2.
Value sum_magnitudes(Builder& builder) {
  const Value x = pick_terms(builder, Op::Sqrt);
  const std::vector<int> axes = draw_axes(builder, x);
  Expr count = 1;
  for (const int axis : axes) count = count * builder.extent(x, axis);
  const int64_t terms = builder.greatest(count);
  if (terms > kMostRoundedTerms) return reduce_exactly(builder, x, Op::Add, axes);
  const Value sum = builder.add(graph::Reduce{Op::Add, axes}, {apply(builder, Op::Abs, {x})});
  builder.loosen(sum, 2 * static_cast<int>(terms) + 1);
  return sum;
}

Value scan(Builder& builder) {
  const Op combiner = draw_combiner(builder.random());
  const Value x = as_ordered_terms(builder, pick_terms(builder, combiner), combiner);
  return builder.add(graph::Scan{combiner, draw_axis(builder, x)}, {x});
}

Value normalize(Builder& builder) {
  const Value x = pick_terms(builder, Op::Add);
  return normalized(builder, x, draw_axes(builder, x));
}

/// As in a softmax, or with other axes the second time.
Value normalize_twice(Builder& builder) {
  const Value x = pick_terms(builder, Op::Add);
  const std::vector<int> axes = draw_axes(builder, x);
  const Value once = normalized(builder, x, axes);
  return normalized(builder, once, builder.random().percent(75) ? axes : draw_axes(builder, x));
}

/// As in a variance, which can take both sums in one pass.
Value reduce_several_ways(Builder& builder) {
  const Value x = pick_terms(builder, Op::Add);
  const std::vector<int> axes = draw_axes(builder, x);
  Value result = reduce_numbers(builder, x, axes);
  for (int more = builder.random().pick({1, 1, 2}); more > 0; --more) {
    const Value terms =
        apply(builder, Op::Mul, {x, draw_operand(builder, builder.shape(x), builder.dtype(x))});
    result = apply(builder, Op::Sub, {reduce_numbers(builder, terms, axes), result});
  }
  if (builder.random().percent(50)) return result;
  return apply(builder, Op::Add, {x, spread_like(builder, result, x)});
}

/// As in the gradient of a layer norm: rows are normalised, and columns summed.
Value reduce_rows_and_columns(Builder& builder) {
  Value x = pick_terms(builder, Op::Add);
  if (builder.rank(x) == 1) x = unsqueeze(builder, x, builder.random().below(2));
  const int last = builder.rank(x) - 1;
  std::vector<int> outer = builder.random().permutation(last);
  std::ranges::sort(outer);
  const Value rows = normalized(builder, x, {last});
  builder.add_output({reduce_exactly(builder, builder.random().pick({x, rows}), Op::Add, outer)});
  return rows;
}

/// As in a group norm: one axis is split, and the inner part normalised with the axes after it.
Value normalize_groups(Builder& builder) {
  const Value x = pick_terms(builder, Op::Add);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  PerCall counts = builder.values(whole);
  for (int64_t& count : counts) count = draw_divisor(builder.random(), count);
  const Expr groups = builder.parameter(counts);
  const Value split = replace_axes(builder, x, axis, 1, {groups, sym::floor_div(whole, groups)});
  std::vector<int> axes;
  for (int inner = axis + 1; inner < builder.rank(split); ++inner) axes.push_back(inner);
  return merge(builder, normalized(builder, split, axes), axis);
}

/// The reduced axis is joined from pieces before, and cut and swapped after.
Value normalize_pieces(Builder& builder) {
  const Value x = pick_terms(builder, Op::Add);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const Expr half = sym::floor_div(whole, 2);
  const Value other = draw_tensor_operand(builder, builder.shape(x), builder.dtype(x));
  const Value joined = builder.add(graph::Cat{axis}, {slice(builder, x, axis, half, whole - half),
                                                      slice(builder, other, axis, 0, half)});
  const Value y = normalized(builder, builder.random().pick({x, joined}), {axis});
  return builder.add(graph::Cat{axis}, {slice(builder, y, axis, half, whole - half),
                                        slice(builder, y, axis, 0, half)});
}

/// As in a cross entropy: one element is picked out of each normalised row.
Value pick_from_rows(Builder& builder) {
  const Value terms = pick_terms(builder, Op::Add);
  const int axis = draw_axis(builder, terms);
  const Value rows = normalized(builder, with_an_element(builder, terms, axis), {axis});
  Shape shape = builder.shape(rows);
  shape[axis] = builder.random().pick({1, 1, 3});
  return builder.add(graph::Gather{axis},
                     {rows, draw_indices(builder, shape, builder.extent(rows, axis))});
}

/// An argmax, which sometimes looks its winner up again.
Value find_greatest(Builder& builder) {
  const Value terms = pick_terms(builder, Op::Max);
  const int axis = draw_axis(builder, terms);
  const Value x = with_an_element(builder, terms, axis);
  const Expr whole = builder.extent(x, axis);
  Shape column(builder.rank(x) - axis, 1);
  column[0] = whole;
  const Value places = builder.add(graph::Reshape{column}, {builder.add(graph::Iota{whole})});
  const Value greatest = builder.add(graph::Reduce{Op::Max, {axis}}, {x});
  const Value wins = apply(builder, Op::Eq, {x, spread_like(builder, greatest, x)});
  const Value candidates =
      apply(builder, Op::Where,
            {wins, spread_like(builder, places, x), builder.add(graph::SizeValue{whole - 1})});
  const Value winner = reduce_exactly(builder, candidates, Op::Min, {axis});
  return builder.random().percent(60) ? winner : builder.add(graph::Gather{axis}, {x, winner});
}

constexpr auto kReductionGenerators = std::to_array<Generator>({
    {14, reduce},
    {4, sum_magnitudes},
    {6, scan},
    {8, normalize},
    {4, normalize_twice},
    {3, reduce_several_ways},
    {2, reduce_rows_and_columns},
    {2, normalize_groups},
    {2, normalize_pieces},
    {2, pick_from_rows},
    {2, find_greatest},
});

}  // namespace

std::span<const Generator> reduction_generators() { return kReductionGenerators; }

}  // namespace frit::fuzz
