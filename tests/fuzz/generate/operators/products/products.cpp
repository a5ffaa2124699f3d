#include <algorithm>
#include <array>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/operators/products/factors.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// The interpreter takes a few milliseconds for this many multiplications.
constexpr int64_t kMostTerms = 2'000'000;

/// Any tensor is the first operand, and a vector sometimes the second.
Value multiply(Builder& builder) {
  const DType dtype = draw_float(builder.random());
  const Value x = with_an_axis(builder, pick_operand(builder, Op::Add));
  const Value a = small_and_whole(builder, x, Op::Add, dtype);
  const int64_t elements = std::max<int64_t>(std::ranges::max(builder.element_counts(a)), 1);
  if (builder.random().percent(15)) {
    const Shape vector = {builder.shape(a).back()};
    return builder.add(graph::Matmul{}, {a, draw_factor(builder, vector, dtype)});
  }
  return times_new_operand(builder, a,
                           draw_size(builder, std::clamp<int64_t>(kMostTerms / elements, 2, 40)));
}

/// The second operand has the larger batch, or an axis of it that the first lacks.
Value multiply_by_a_batch(Builder& builder) {
  Random& random = builder.random();
  const DType dtype = draw_float(random);
  const Expr terms = draw_size(builder, 40);
  const Expr rows = draw_size(builder, 20);
  const Expr batch = draw_size(builder, 4);
  const Value a =
      draw_factor(builder, random.pick<Shape>({{terms}, {rows, terms}, {1, rows, terms}}), dtype);
  const Value b = draw_factor(builder, {batch, terms, draw_size(builder, 40)}, dtype);
  return builder.add(graph::Matmul{}, {a, b});
}

/// New matrices, with one or two sizes that take several tiles or blocks.
Value draw_rows(Builder& builder, Expr& columns) {
  Random& random = builder.random();
  using Limits = std::array<int64_t, 3>;
  const auto [m, k, n] = random.pick<Limits>({{20, 40, 40},
                                              {8, 600, 100},
                                              {8, 40, 1200},
                                              {300, 30, 8},
                                              {40, 300, 300},
                                              {200, 20, 140},
                                              {200, 700, 20},
                                              {20, 2500, 20},
                                              {3, 60000, 3},
                                              {70, 6000, 70}});
  Shape shape = {draw_size(builder, m), draw_size(builder, k)};
  if (random.percent(30)) shape.insert(shape.begin(), draw_size(builder, 3));
  columns = draw_size(builder, n);
  return draw_factor(builder, shape, draw_float(random));
}

/// As in a linear layer, with a bias or a residual.
Value linear(Builder& builder) {
  Expr columns;
  const Value a = draw_rows(builder, columns);
  const Value product = times_new_operand(builder, a, columns);
  const Value other = draw_operand(builder, builder.shape(product), builder.dtype(product));
  return apply(builder, Op::Add, {product, other});
}

/// Two products that share an operand, and meet.
Value gate(Builder& builder) {
  Expr columns;
  const Value a = draw_rows(builder, columns);
  const Value first = times_new_operand(builder, a, columns);
  if (builder.random().percent(30)) builder.add_output({first});
  return apply(builder, Op::Mul, {first, times_new_operand(builder, a, columns)});
}

/// A product whose columns are split into heads, which then go before the rows.
Value project_heads(Builder& builder) {
  Expr columns;
  const Value a = draw_rows(builder, columns);
  const Expr size = builder.random().pick({2, 8, 20, 64});
  const Expr heads = sym::ceil_div(columns, size);
  const Value product = times_new_operand(builder, a, heads * size);
  const int last = builder.rank(product) - 1;
  const Value split = replace_axes(builder, product, last, 1, {heads, size});
  std::vector<int> axes = builder.random().permutation(last + 2);
  if (builder.random().percent(70)) {
    std::ranges::sort(axes);
    std::swap(axes[last - 1], axes[last]);
  }
  return builder.add(graph::Permute{axes}, {split});
}

/// Of any int8, since their sums are exact in any order.
Value multiply_integers(Builder& builder) {
  Expr columns;
  const Shape rows = builder.shape(draw_rows(builder, columns));
  const bool transposes = builder.random().percent(50);
  const Shape weight = transposes ? Shape{columns, rows.back()} : Shape{rows.back(), columns};
  const Value a = draw_tensor_operand(builder, rows, DType::Int8);
  return builder.add(graph::Matmul{transposes},
                     {a, builder.add_tensor_input(DType::Int8, builder.sizes(weight))});
}

constexpr auto kProductGenerators = std::to_array<Generator>({
    {4, multiply},
    {1, multiply_by_a_batch},
    {3, linear},
    {1, gate},
    {2, multiply_integers},
    {2, project_heads},
});

}  // namespace

std::span<const Generator> product_generators() { return kProductGenerators; }

}  // namespace frit::fuzz
