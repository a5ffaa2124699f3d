#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "generate/generators.h"
#include "generate/operands.h"
#include "generate/ops.h"

namespace frit::fuzz {
namespace {

/// Reshapes `x`, sometimes leaving one extent to be inferred.
Value reshape(Builder& builder, Value x, Shape shape) {
  const bool is_inferable = !shape.empty() && std::ranges::min(builder.element_counts(x)) > 0;
  if (is_inferable && builder.random().percent(40)) {
    // In a symbolic case, the -1 may itself come at run time.
    const int axis = builder.random().below(std::ssize(shape));
    shape[axis] = builder.parameter(PerCall(builder.call_count(), -1));
    return builder.add(graph::Reshape{std::move(shape)}, {x});
  }
  // As within the API's composite operators, which know their extents.
  return builder.add(graph::Reshape{std::move(shape), builder.random().percent(70)}, {x});
}

/// A divisor of `number` in every call: one that they share, or sometimes one for each.
Expr draw_factor(Builder& builder, const Expr& number) {
  PerCall values = builder.values(number);
  int64_t common = 0;
  for (const int64_t value : values) common = std::gcd(common, value);
  if (!builder.is_symbolic() || (common > 1 && builder.random().percent(70))) {
    return draw_divisor(builder.random(), common);
  }
  for (int64_t& value : values) value = draw_divisor(builder.random(), value);
  return builder.parameter(values);
}

/// Replaces the extent at `axis` by two whose product it is.
void split_extent(Builder& builder, Shape& shape, int axis) {
  const Expr factor = draw_factor(builder, shape[axis]);
  shape[axis] = sym::floor_div(shape[axis], factor);
  shape.insert(shape.begin() + axis + builder.random().below(2), factor);
}

Value merge_axes(Builder& builder) {
  const Value x = pick_with_an_axis(builder);
  Shape shape = builder.shape(x);
  const int first = builder.random().below(std::max(builder.rank(x) - 1, 1));
  do {
    if (first + 1 == std::ssize(shape)) break;
    shape[first] = shape[first] * shape[first + 1];
    shape.erase(shape.begin() + first + 1);
  } while (builder.random().percent(40));
  return reshape(builder, x, std::move(shape));
}

Value split_axis(Builder& builder) {
  const Value x = pick_with_an_axis(builder);
  Shape shape = builder.shape(x);
  split_extent(builder, shape, draw_axis(builder, x));
  return reshape(builder, x, std::move(shape));
}

/// A shape that has only its product in common with the old one, as [4, 6] has with [6, 4].
Value refactor(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_any(builder);
  Shape shape = builder.shape(x);
  if (random.percent(50)) {
    random.shuffle(shape);
  } else {
    shape = {sym::product(shape)};
    for (int splits = random.pick({1, 1, 2}); splits > 0; --splits) {
      split_extent(builder, shape, random.below(std::ssize(shape)));
    }
  }
  return reshape(builder, x, std::move(shape));
}

Value squeeze_or_unsqueeze(Builder& builder) {
  const Value x = pick_any(builder);
  Shape shape = builder.shape(x);
  const auto is_unit = [&](const Expr& e) {
    return builder.least(e) == 1 && builder.greatest(e) == 1;
  };
  if (std::erase_if(shape, is_unit) != 0) return reshape(builder, x, std::move(shape));
  return unsqueeze(builder, x, builder.random().below(builder.rank(x) + 1));
}

Value permute(Builder& builder) {
  const Value x = pick(builder, [&](Value value) { return builder.rank(value) > 1; });
  return builder.add(graph::Permute{builder.random().permutation(builder.rank(x))}, {x});
}

Value broadcast(Builder& builder) {
  Random& random = builder.random();
  const auto draw_count = [&] {
    return builder.parameter(draw_per_call(builder, [&] { return draw_extent(random, 17); }));
  };
  Value x = pick_any(builder);
  if (random.percent(60)) x = unsqueeze(builder, x, random.below(builder.rank(x) + 1));
  Shape shape = builder.shape(x);
  for (Expr& extent : shape) {
    if (builder.least(extent) == 1 && random.percent(70)) {
      extent = sym::stretch(extent, draw_count());
    }
  }
  if (shape == builder.shape(x)) shape.insert(shape.begin(), draw_count());
  return builder.add(graph::Broadcast{std::move(shape)}, {x});
}

/// Drops a few elements from each end, and walks the rest in either direction.
Value trim(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const int64_t most = std::max<int64_t>(builder.greatest(whole) / 3, random.percent(15) ? 1 : 0);
  const auto draw_margin = [&] {
    return builder.parameter(draw_per_call(
        builder, [&] { return std::min<int64_t>(random.pick({0, 0, 1, 1, 2, 3, 8, 17}), most); }));
  };
  const Expr head = draw_margin();
  const Expr tail = draw_margin();
  const int64_t stride = random.pick({1, 1, 1, 1, 2, 2, 3, 4, 7});
  Expr extent = sym::ceil_div(whole - head - tail, stride);
  if (builder.least(extent) < 0 || random.percent(30)) extent = sym::max(extent, 0);
  return random.percent(30) ? slice(builder, x, axis, whole - 1 - tail, extent, -stride)
                            : slice(builder, x, axis, head, extent, stride);
}

/// Keeps a fixed number of elements, from anywhere.
Value window(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  const int64_t whole = builder.least(builder.extent(x, axis));
  const int64_t extent = whole == 0 ? 0 : draw_extent(random, whole);
  const PerCall start = draw_per_call(builder, [&] { return random.between(0, whole - extent); });
  return slice(builder, x, axis, builder.parameter(start), extent);
}

Value pad(Builder& builder) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  const auto draw_width = [&] {
    return builder.parameter(draw_per_call(
        builder, [&] { return random.pick({-9, -2, -1, -1, 0, 0, 1, 1, 1, 2, 3, 4, 8, 17}); }));
  };
  const Expr before = draw_width();
  Expr after = draw_width();
  if (const int64_t least = builder.least(before + whole + after); least < 0) {
    after = after - least + random.below(3);
  }
  return pad_with_any(builder, {axis, before, after}, x);
}

/// Joins a tensor and `count` others, each as long as `draw_length` says of the first one's length.
Value join_pieces(Builder& builder, int count,
                  const std::function<Expr(const Expr&)>& draw_length) {
  Random& random = builder.random();
  const Value x = pick_with_an_axis(builder);
  const int axis = draw_axis(builder, x);
  const Expr whole = builder.extent(x, axis);
  std::vector<Value> pieces = {x};
  for (Shape shape = builder.shape(x); count > 0; --count) {
    shape[axis] = draw_length(whole);
    const int64_t room = builder.least(whole - shape[axis]);
    pieces.push_back(room >= 0 && random.percent(35)
                         ? slice(builder, x, axis, random.between(0, room), shape[axis])
                         : draw_tensor_operand(builder, shape, builder.dtype(x)));
  }
  random.shuffle(pieces);
  return builder.add(graph::Cat{axis}, std::move(pieces));
}

Value cat_unequal(Builder& builder) {
  Random& random = builder.random();
  return join_pieces(builder, random.pick({0, 1, 1, 1, 1, 1, 2, 2}), [&](const Expr& whole) {
    const int64_t limit = builder.greatest(whole) + 1;
    return builder.parameter(draw_per_call(builder, [&] { return draw_extent(random, limit); }));
  });
}

Value cat_equal(Builder& builder) {
  return join_pieces(builder, builder.random().pick({1, 1, 1, 2, 3}),
                     [](const Expr& whole) { return whole; });
}

Value cat_tiny_and_empty(Builder& builder) {
  Random& random = builder.random();
  return join_pieces(builder, 1 + random.below(3), [&](const Expr& /*whole*/) {
    return builder.parameter(draw_per_call(builder, [&] { return random.below(3); }));
  });
}

Value cat_many(Builder& builder) {
  Random& random = builder.random();
  return join_pieces(builder, random.pick({5, 8, 12, 17, 40}), [&](const Expr& whole) {
    return draw_extent(random, builder.greatest(whole) / 8 + 1);
  });
}

Value boundary(Builder& builder) { return builder.add(graph::Boundary{}, {pick_any(builder)}); }

constexpr auto kMovementGenerators = std::to_array<Generator>({
    {10, merge_axes},
    {10, split_axis},
    {8, refactor},
    {3, squeeze_or_unsqueeze},
    {16, permute},
    {7, broadcast},
    {16, trim},
    {5, window},
    {14, pad},
    {6, cat_unequal},
    {4, cat_equal},
    {4, cat_tiny_and_empty},
    {1, cat_many},
    {5, boundary},
});

}  // namespace

std::span<const Generator> movement_generators() { return kMovementGenerators; }

}  // namespace frit::fuzz
