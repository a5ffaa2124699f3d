#include "generate/operators/combining.h"

#include <algorithm>
#include <limits>

#include "generate/operands.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

constexpr int64_t kGreatestTerm = 3;
/// Float32 holds every whole number up to this.
constexpr int64_t kGreatestExactSum = int64_t{1} << 24;

}  // namespace

Value small_and_whole(Builder& builder, Value x, Op combiner, DType dtype) {
  const auto with = [&](Op op, Value a, int64_t b) {
    return apply(builder, op, {a, constant(builder, b, DType::Int32)});
  };
  const Value whole = cast(builder, x, DType::Int32);
  return cast(builder,
              combiner == Op::Add ? with(Op::And, whole, kGreatestTerm)
                                  : with(Op::Sub, with(Op::And, whole, 2), 1),
              dtype);
}

Op draw_combiner(Random& random) {
  return random.pick(
      {Op::Add, Op::Add, Op::Add, Op::Add, Op::Max, Op::Max, Op::Min, Op::Mul, Op::And, Op::Or});
}

std::vector<int> draw_axes(Builder& builder, Value x) {
  Random& random = builder.random();
  const int rank = builder.rank(x);
  const int roll = random.below(100);
  if (roll < 30) return {rank - 1};
  if (roll < 45) return {0};
  std::vector<int> axes = random.permutation(rank);
  axes.resize(roll < 60 ? 1 : roll < 90 ? std::max(rank - random.pick({1, 1, 2}), 1) : rank);
  std::ranges::sort(axes);
  return axes;
}

Value reduce_exactly(Builder& builder, Value x, Op combiner, const std::vector<int>& axes) {
  const graph::Reduce reduce{combiner, axes};
  const DType dtype = builder.dtype(x);
  if (!is_floating(dtype)) return builder.add(reduce, {x});
  if (combiner == Op::Min || combiner == Op::Max) {
    return apply(builder, Op::Add, {builder.add(reduce, {x}), constant(builder, 0.0, dtype)});
  }
  const bool fits =
      std::ranges::max(builder.element_counts(x)) * kGreatestTerm <= kGreatestExactSum;
  const Value terms = small_and_whole(builder, x, combiner, fits ? dtype : DType::Float64);
  return cast(builder, builder.add(reduce, {terms}), dtype);
}

Value as_ordered_terms(Builder& builder, Value x, Op combiner) {
  const DType dtype = builder.dtype(x);
  if (!builder.is_for_gpu() || !is_floating(dtype)) return x;
  if (combiner == Op::Add || combiner == Op::Mul)
    return small_and_whole(builder, x, combiner, dtype);
  return apply(builder, Op::Add, {x, constant(builder, 0.0, dtype)});
}

Value with_an_element(Builder& builder, Value x, int axis) {
  if (builder.least(builder.extent(x, axis)) > 0) return x;
  return pad_with_any(builder, {axis, 0, 1}, x);
}

Value draw_indices(Builder& builder, const Shape& shape, const Expr& extent) {
  Random& random = builder.random();
  if (random.percent(30)) {
    const Value any = draw_tensor_operand(builder, shape, DType::Int64);
    const Value mask = constant(builder, std::numeric_limits<int64_t>::max(), DType::Int64);
    const Value natural = apply(builder, Op::And, {any, mask});
    return apply(builder, Op::Rem, {natural, builder.add(graph::SizeValue{extent})});
  }
  // Indices that repeat along the other axes take or add whole rows.
  std::vector<PerCall> sizes = builder.sizes(shape);
  const int repeat_percent = random.pick({0, 0, 50, 80});
  for (PerCall& size : sizes) {
    if (random.percent(repeat_percent)) std::ranges::fill(size, 1);
  }
  const DType dtype = random.percent(85)
                          ? random.pick({DType::Int64, DType::Int64, DType::Int32})
                          : random.pick({DType::UInt16, DType::UInt32, DType::UInt64});
  const Value input = builder.add_index_input(dtype, sizes, 0, extent);
  return builder.add(graph::Broadcast{shape}, {cast(builder, input, DType::Int64)});
}

}  // namespace frit::fuzz
