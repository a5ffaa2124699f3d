#include <array>
#include <optional>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

constexpr int kBadIndexPercent = 6;

/// Indices into one axis of a tensor.
struct Lookup {
  Value tensor;
  int axis;
  Value indices;
  bool may_be_out_of_range;
};

Lookup draw_lookup(Builder& builder, Value x) {
  Random& random = builder.random();
  x = with_an_axis(builder, x);
  const int axis = draw_axis(builder, x);
  const bool is_bad = random.percent(kBadIndexPercent);
  if (!is_bad) x = with_an_element(builder, x, axis);

  Shape shape = builder.shape(x);
  const Expr whole = shape[axis];
  if (random.percent(70)) {
    const int64_t limit = builder.greatest(whole) + 3;
    shape[axis] =
        builder.parameter(draw_per_call(builder, [&] { return draw_extent(random, limit); }));
  }
  if (!is_bad) return {x, axis, draw_indices(builder, shape, whole), false};
  // Just outside either end, or far enough to fault if it is followed.
  const auto low = random.pick<int64_t>({0, 0, -1, -(int64_t{1} << 40)});
  const Value indices =
      builder.add_index_input(DType::Int64, builder.sizes(shape), low, whole + (low == 0 ? 1 : 0));
  return {x, axis, indices, true};
}

Value gather(Builder& builder) {
  const Lookup lookup = draw_lookup(builder, pick_any(builder));
  const Value result = builder.add(graph::Gather{lookup.axis}, {lookup.tensor, lookup.indices});
  if (lookup.may_be_out_of_range) builder.allow_bad_index(result);
  return result;
}

Value scatter_exactly(Builder& builder, const graph::Scatter& scatter, Value base, Value indices,
                      Value updates) {
  if (scatter.combiner) {
    base = as_ordered_terms(builder, base, *scatter.combiner);
    updates = as_ordered_terms(builder, updates, *scatter.combiner);
  }
  return builder.add(scatter, {base, indices, updates});
}

Value scatter(Builder& builder) {
  Random& random = builder.random();
  const auto combiner = random.percent(60) ? std::optional(draw_combiner(random)) : std::nullopt;
  const Lookup lookup =
      draw_lookup(builder, combiner ? pick_operand(builder, *combiner) : pick_any(builder));
  const Value updates =
      draw_tensor_operand(builder, builder.shape(lookup.indices), builder.dtype(lookup.tensor));
  const Value result =
      scatter_exactly(builder, {combiner, lookup.axis}, lookup.tensor, lookup.indices, updates);
  if (lookup.may_be_out_of_range) builder.allow_bad_index(result);
  return result;
}

/// As in the gradient of an embedding: a computed tensor is added into a constant one.
Value accumulate(Builder& builder) {
  const Value updates = with_an_axis(builder, pick_operand(builder, Op::Add));
  const int axis = draw_axis(builder, updates);
  Shape shape = builder.shape(updates);
  shape[axis] = 1 + draw_extent(builder.random(), builder.greatest(shape[axis]) + 1);
  const Value base =
      builder.add(graph::Broadcast{shape}, {draw_scalar_operand(builder, builder.dtype(updates))});
  const Value indices = draw_indices(builder, builder.shape(updates), shape[axis]);
  return scatter_exactly(builder, {Op::Add, axis}, base, indices, updates);
}

constexpr auto kIndexingGenerators = std::to_array<Generator>({
    {9, gather},
    {6, scatter},
    {2, accumulate},
});

}  // namespace

std::span<const Generator> indexing_generators() { return kIndexingGenerators; }

}  // namespace frit::fuzz
