// The operators that rearrange, merge, add and drop axes.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

Wire reshaped(Wire x, const Shape& shape) {
  return x.shape() == shape ? x : x.builder->add(graph::Reshape{shape}, {x});
}

Wire permuted(Wire x, const std::vector<int>& axes) {
  const bool is_identity = std::ssize(axes) == x.rank() && std::ranges::is_sorted(axes);
  return is_identity ? x : x.builder->add(graph::Permute{axes}, {x});
}

/// `x` with its axes at `places`, which ascend, among `rank` axes; the others have extent 1.
Wire spread(Wire x, const std::vector<int>& places, size_t rank) {
  const Shape own = x.shape();
  Shape shape(rank, 1);
  for (size_t axis = 0; axis < own.size(); ++axis) shape[places[axis]] = own[axis];
  return reshaped(x, shape);
}

Wire expanded(Wire x, Shape shape) {
  const Builder& builder = *x.builder;
  const Shape own = x.shape();
  if (shape.size() < own.size()) {
    fail("{}: cannot expand {} to {}, which has fewer axes", builder.name(), bracketed(own),
         bracketed(shape));
  }
  const std::span<Expr> kept = std::span(shape).last(own.size());
  for (size_t axis = 0; axis < own.size(); ++axis) {
    Expr& extent = kept[axis];
    if (extent == -1) {
      extent = own[axis];
    } else if (!extent.is_constant() && !builder.definition().integers.is_non_negative(extent)) {
      // Only -1 keeps the extent. Anything lower stays negative, and is refused at run time.
      extent = sym::if_negative(extent, sym::if_negative(extent + 1, extent, own[axis]), extent);
    }
  }
  return api::broadcast_to(x, shape);
}

/// `given` is a float, which must cast to `inferred`, or miss it only by rounding.
void require_extent(Wire given, const Expr& inferred, size_t axis) {
  Builder& builder = *given.builder;
  builder.require({given, builder.size(inferred)}, [axis](std::span<const Number> values) {
    constexpr double kRounding = 1e-6;
    const double real = as_double(values[0]);
    const double needed = as_double(values[1]);
    const bool is_close = std::round(real) == needed && needed - real <= kRounding * needed;
    if (std::trunc(real) == needed || is_close) return;
    fail(
        "reshape: extent {} comes to {}, but the number of elements makes it {}; correct it, or "
        "pass -1",
        axis, real, needed);
  });
}

}  // namespace

Tensor reshape(const Tensor& x, const Sizes& shape) {
  Builder builder(x, "reshape");
  const auto is_inferred = [&](const Operand& extent) {
    return builder.take(extent).as_real() == -1;
  };
  Shape extents;
  // No plan can follow floating-point arithmetic, so one such extent is inferred and then checked.
  std::optional<size_t> computed;
  for (const Operand& extent : shape) {
    // nvFuser's scripts pass extents through `define_scalar`, whose default dtype is float64.
    const Value* value = extent.value();
    const bool is_real = value != nullptr && value->is_scalar() && is_floating(value->dtype());
    const Operand whole = is_real ? cast(*value, DType::Int64) : extent;
    if (is_real && !builder.definition().integers.size(builder.take(whole).value)) {
      if (computed || std::ranges::any_of(shape, is_inferred)) {
        throw Unsupported(strformat(
            "reshape: extent {} comes from floating-point arithmetic, and another must be inferred "
            "too; a size must be integer arithmetic, so divide with //",
            extents.size()));
      }
      computed = extents.size();
      extents.emplace_back(-1);
    } else {
      extents.push_back(builder.take_size(whole, "extent"));
    }
  }
  const Wire result = reshaped(builder.take(x), extents);
  if (computed)
    require_extent(builder.take(shape[*computed]), result.shape()[*computed], *computed);
  return builder.tensor(result);
}

Tensor flatten(const Tensor& x, int64_t first, int64_t last) {
  Builder builder(x, "flatten");
  const Wire input = builder.take(x);
  Shape shape = input.rank() == 0 ? Shape{1} : input.shape();
  const int rank = static_cast<int>(shape.size());
  const auto begin = shape.begin() + builder.take_axis(first, rank);
  const auto end = shape.begin() + builder.take_axis(last, rank) + 1;
  if (begin >= end) fail("flatten: the first axis, {}, comes after the last, {}", first, last);
  *begin = sym::product({begin, end});
  shape.erase(begin + 1, end);
  return builder.tensor(reshaped(input, shape));
}

Tensor squeeze(const Tensor& x, const Axes& axes, bool expanded) {
  Builder builder(x, "squeeze");
  Wire input = builder.take(x);
  const std::vector<int> dropped = builder.take_axes(axes, input.rank());
  const Shape own = input.shape();
  Shape narrowed = own;
  Shape kept;
  for (int axis = 0; axis < std::ssize(own); ++axis) {
    if (std::ranges::count(dropped, axis) == 0) {
      kept.push_back(own[axis]);
    } else if (expanded && own[axis] != 1) {
      input = builder.add(graph::Slice{.axis = axis, .start = 0, .extent = 1}, {input});
      narrowed[axis] = 1;
    } else if (own[axis].is_constant() && own[axis] != 1) {
      fail("squeeze: axis {} of {} has extent {}, not 1", axis, bracketed(own), own[axis]);
    } else {
      narrowed[axis] = 1;
    }
  }
  // Only an extent of 1 broadcasts to 1, so this checks the extents that are known at run time.
  return builder.tensor(reshaped(api::broadcast_to(input, narrowed), kept));
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  Builder builder(x, "unsqueeze");
  const Wire input = builder.take(x);
  Shape shape = input.shape();
  shape.insert(shape.begin() + builder.take_axis(axis, input.rank() + 1), 1);
  return builder.tensor(reshaped(input, shape));
}

Tensor broadcast(const Tensor& x, const std::vector<bool>& is_new_axis) {
  Builder builder(x, "broadcast");
  const Wire input = builder.take(x);
  std::vector<int> places;
  for (int axis = 0; axis < std::ssize(is_new_axis); ++axis) {
    if (!is_new_axis[axis]) places.push_back(axis);
  }
  if (std::ssize(places) != input.rank()) {
    fail("broadcast: {} of the {} flags are false, but the shape {} has rank {}", places.size(),
         is_new_axis.size(), bracketed(input.shape()), input.rank());
  }
  return builder.tensor(spread(input, places, is_new_axis.size()));
}

Tensor expand(const Tensor& x, const Sizes& shape) {
  Builder builder(x, "expand");
  return builder.tensor(expanded(builder.take(x), builder.take_sizes(shape, "extent")));
}

Tensor broadcast_in_dim(const Tensor& x, const Sizes& shape, const Axes& axes) {
  Builder builder(x, "broadcast_in_dim");
  const Wire input = builder.take(x);
  if (std::ssize(axes) != input.rank()) {
    fail("broadcast_in_dim: the shape {} needs a place for each axis, but was given {}",
         bracketed(input.shape()), bracketed(axes));
  }
  std::vector<int> places = builder.take_axes(axes, static_cast<int>(shape.size()));
  std::ranges::sort(places);
  return builder.tensor(
      expanded(spread(input, places, shape.size()), builder.take_sizes(shape, "extent")));
}

Tensor permute(const Tensor& x, const Axes& axes) {
  Builder builder(x, "permute");
  return builder.tensor(permuted(builder.take(x), builder.take_axes(axes, x.rank())));
}

Tensor transpose(const Tensor& x, int64_t first, int64_t second) {
  Builder builder(x, "transpose");
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[builder.take_axis(first, x.rank())], axes[builder.take_axis(second, x.rank())]);
  return builder.tensor(permuted(builder.take(x), axes));
}

}  // namespace frit::ops
