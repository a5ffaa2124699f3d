// Sliding windows, and the pooling, convolutions and butterflies that are made of them.

#include <algorithm>
#include <array>
#include <numeric>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/operators/combining.h"
#include "generate/operators/products/factors.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// As many windows as fit along `axis`, which may be none, or sometimes one fewer.
Value unfold(Builder& builder, Value x, int axis, const Expr& size) {
  Random& random = builder.random();
  const int64_t step = random.pick({1, 1, 1, 2, 2, 3, 9});
  const int64_t dilation = random.pick({1, 1, 1, 1, 2, 3});
  const Expr room = builder.extent(x, axis) - sym::max((size - 1) * dilation + 1, 0);
  const Expr count = sym::floor_div(room, step) + (random.percent(10) ? 0 : 1);
  return builder.add(graph::Unfold{axis, sym::max(count, 0), size, step, dilation}, {x});
}

Value unfold_any(Builder& builder) {
  const Value x = pick_with_an_axis(builder);
  const Expr size = builder.parameter(
      draw_per_call(builder, [&] { return builder.random().pick({0, 1, 2, 2, 3, 3, 4, 5}); }));
  return unfold(builder, x, draw_axis(builder, x), size);
}

/// The windows along `sizes.size()` axes from `first` on, most of which are padded first.
Value padded_windows(Builder& builder, Value x, int first, const Shape& sizes, Value fill) {
  Random& random = builder.random();
  const bool is_implicit = random.percent(70);
  for (int k = 0; k < std::ssize(sizes); ++k) {
    if (random.percent(25)) continue;
    const Expr before = sym::floor_div(sizes[k], 2) + random.pick({0, 0, 0, 1, 3});
    x = builder.add(graph::Pad{first + k, before, random.percent(70) ? before : 0, is_implicit},
                    {x, fill});
  }
  for (int k = 0; k < std::ssize(sizes); ++k) {
    x = unfold(builder, x, first + k, sizes[k]);
    if (random.percent(10)) x = slice(builder, x, builder.rank(x) - 1, sizes[k] - 1, sizes[k], -1);
  }
  return x;
}

Shape draw_window(Random& random) {
  if (random.percent(30)) return {random.pick({2, 3, 4, 7, 17})};
  return {random.pick({1, 2, 3, 3, 5}), random.pick({1, 2, 3, 3, 5})};
}

std::vector<int> in_a_row(int first, int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// A new image, [N, ..., C].
Value draw_image(Builder& builder, size_t rank, const Expr& channels, DType dtype) {
  Shape shape = {draw_size(builder, 2), channels};
  for (size_t k = 0; k < rank; ++k)
    shape.insert(shape.begin() + 1, draw_size(builder, rank == 1 ? 200 : 22));
  return draw_factor(builder, shape, dtype);
}

Value pool(Builder& builder) {
  Random& random = builder.random();
  const Shape window = draw_window(random);
  const auto rank = static_cast<int>(window.size());
  Value x = pick_operand(builder, Op::Add);
  if (builder.rank(x) < rank || std::ranges::max(builder.element_counts(x)) > 40'000)
    x = draw_image(builder, window.size(), draw_size(builder, 40), DType::Float32);
  const int first = random.below(builder.rank(x) - rank + 1);
  const Value windows =
      padded_windows(builder, x, first, window, draw_scalar_operand(builder, builder.dtype(x)));
  return reduce_exactly(builder, windows, random.pick({Op::Add, Op::Max, Op::Min}),
                        in_a_row(builder.rank(x), rank));
}

/// Each channel's windows, times weights of its own.
Value convolve_depthwise(Builder& builder) {
  Random& random = builder.random();
  const Shape window = draw_window(random);
  const auto rank = static_cast<int>(window.size());
  const DType dtype = random.pick({DType::Float32, DType::Float32, DType::Float64});
  const Expr channels = random.percent(50) ? random.pick({8, 16, 24}) : draw_size(builder, 40);
  const Value image = draw_image(builder, window.size(), channels, dtype);
  const Value windows = padded_windows(builder, image, 1, window, constant(builder, 0.0, dtype));
  Shape taps(rank + 1, 1);
  taps.push_back(channels);
  taps.insert(taps.end(), window.begin(), window.end());
  const Value weights =
      builder.add(graph::Broadcast{builder.shape(windows)}, {draw_factor(builder, taps, dtype)});
  return builder.add(
      graph::Reduce{.axes = in_a_row(rank + 2, rank), .form = graph::Reduce::Form::Products},
      {apply(builder, Op::Mul, {windows, weights})});
}

/// [batch, k, N], from memory that holds it in panels of a cache line.
Value draw_panels(Builder& builder, const Expr& batch, const Expr& k, DType dtype) {
  const int64_t width = 64 / size_of(dtype);
  const Expr panels = builder.random().pick({1, 2, 3, 5, 6});
  const Value packed = draw_factor(builder, {batch, panels, k, width}, dtype);
  return merge(builder, builder.add(graph::Permute{{0, 2, 1, 3}}, {packed}), 2);
}

Value multiply_by_panels(Builder& builder) {
  const DType dtype = draw_float(builder.random());
  const auto [m, k] =
      builder.random().pick<std::array<int64_t, 2>>({{9, 2600}, {60, 300}, {300, 60}});
  const Shape shape = {draw_size(builder, 2), draw_size(builder, m), draw_size(builder, k)};
  const Value a = draw_factor(builder, shape, dtype);
  return builder.add(graph::Matmul{}, {a, draw_panels(builder, shape[0], shape[2], dtype)});
}

/// The windows of an image as a matrix for each group of its channels, [groups, pixels, taps * C].
Value draw_window_rows(Builder& builder, const Shape& window, const Expr& channels, DType dtype) {
  const auto rank = static_cast<int>(window.size());
  const Expr groups = builder.random().pick({1, 1, 1, 2, 3});
  const Value image = draw_image(builder, window.size(), groups * channels, dtype);
  const Value windows = padded_windows(builder, image, 1, window, constant(builder, 0.0, dtype));
  const Shape shape = builder.shape(windows);
  std::vector<int> axes = in_a_row(0, 2 * rank + 3);
  std::rotate(axes.begin() + rank + 2, axes.begin() + rank + 3, axes.end());
  std::rotate(axes.begin(), axes.begin() + rank + 1, axes.begin() + rank + 2);
  const Value grouped = replace_axes(builder, windows, rank + 1, 1, {groups, channels});
  const Shape matrices = {groups, sym::product(std::span(shape).first(rank + 1)),
                          sym::product(window) * channels};
  return builder.add(graph::Reshape{matrices, false},
                     {builder.add(graph::Permute{axes}, {grouped})});
}

/// A convolution, or the gradient of its filters.
Value convolve(Builder& builder) {
  Random& random = builder.random();
  const Shape window = draw_window(random);
  const DType dtype = draw_float(random);
  const Expr channels = random.percent(60) ? random.pick({3, 8, 16, 20}) : draw_size(builder, 20);
  const Value rows = draw_window_rows(builder, window, channels, dtype);
  const Shape shape = builder.shape(rows);
  const Expr filters = random.percent(40) ? random.pick({8, 16, 24}) : draw_size(builder, 24);
  const int roll = random.below(100);
  if (roll < 25)
    return builder.add(graph::Matmul{}, {rows, draw_panels(builder, shape[0], shape[2], dtype)});
  if (roll < 40)
    return builder.add(graph::Matmul{},
                       {draw_factor(builder, {shape[0], filters, shape[1]}, dtype), rows});
  if (roll < 50) {
    const Value columns = builder.add(graph::Permute{{0, 2, 1}}, {rows});
    return builder.add(graph::Matmul{},
                       {columns, draw_factor(builder, {shape[0], shape[1], filters}, dtype)});
  }
  if (roll < 70) return times_new_operand(builder, rows, filters);
  const Value weights =
      draw_factor(builder, {shape[0], filters, channels, sym::product(window)}, dtype);
  return builder.add(
      graph::Matmul{},
      {rows, merge(builder, builder.add(graph::Permute{{0, 3, 2, 1}}, {weights}), 1)});
}

/// Sums and differences of the elements of each window, stacked.
Value butterfly(Builder& builder) {
  Random& random = builder.random();
  const int64_t size = random.pick({3, 4, 4});
  const Shape window(random.pick({1, 2, 2}), size);
  const auto rank = static_cast<int>(window.size());
  const Value image = draw_image(builder, window.size(), draw_size(builder, 70), DType::Float32);
  const Value windows =
      padded_windows(builder, image, 1, window, draw_scalar_operand(builder, DType::Float32));
  std::vector<int> axes = in_a_row(0, 2 * rank + 2);
  std::ranges::rotate(axes, axes.end() - rank);
  Value x = builder.add(graph::Permute{axes}, {windows});
  for (int axis = 0; axis < rank; ++axis) {
    std::vector<Value> pieces;
    for (int64_t k = 0; k < size; ++k) {
      pieces.push_back(
          apply(builder, random.pick({Op::Add, Op::Sub}),
                {slice(builder, x, axis, k, 1), slice(builder, x, axis, random.below(size), 1)}));
    }
    x = builder.add(graph::Cat{axis}, pieces);
  }
  return x;
}

constexpr auto kSlidingGenerators = std::to_array<Generator>({
    {4, unfold_any},
    {3, pool},
    {1, convolve_depthwise},
    {3, convolve},
    {1, multiply_by_panels},
    {1, butterfly},
});

}  // namespace

std::span<const Generator> sliding_generators() { return kSlidingGenerators; }

}  // namespace frit::fuzz
