// Pooling is a reduction over a view of the windows.

#include <algorithm>
#include <string>

#include "api/ops/reduction.h"
#include "api/windows/sliding.h"
#include "symbolic/polynomial.h"

namespace frit::ops {
namespace {

using api::broadcast_to;

/// Takes a tensor whose last axes are the spatial ones, and a scalar for what lies outside a
/// window. Adds an axis that runs through the windows for each of those.
using Windows = std::function<Wire(Wire tensor, Wire fill)>;

void require_spatial_axes(Wire x, size_t count) {
  if (count > 0 && std::cmp_less_equal(count, x.rank())) return;
  fail("{}: cannot pool {} of the axes of {}", x.builder->name(), count, bracketed(x.shape()));
}

/// The last `count` axes of `x`, to reduce.
api::Reduction along_windows(Wire x, int count) {
  const std::vector<int> axes = axes_from(x.rank() - count, count);
  return {x, Axes(axes.begin(), axes.end())};
}

Wire iota(Builder& builder, const Expr& extent) { return builder.add(graph::Iota{extent}); }

/// For a spatial axis: the position of the element at `taps` in each window. Both have the shape of
/// the maxima.
using Locator = std::function<Wire(int axis, Wire taps)>;

/// `vector`, which has an element for each window along `axis`, spread to the shape `reduced`.
Wire along_axis(Wire vector, int axis, int rank, const Shape& reduced) {
  const Shape column = joined({vector.shape(), Shape(2 * rank - 1 - axis, 1)});
  return broadcast_to(api::with_shape(vector, column), reduced);
}

Maxima maxima_of(Wire x, int rank, const Windows& windows, const Locator& locate) {
  Builder& builder = *x.builder;
  const Wire wide = api::cast(x, api::arithmetic_dtype(x.dtype()));
  const Wire lowest = builder.add(graph::Constant{graph::identity(Op::Max, wide.dtype())});
  const api::Reduction reduction = along_windows(windows(wide, lowest), rank);
  const Wire elements = reduction.input();
  const Wire greatest = reduction.reduce(Op::Max, elements);

  // The least key wins. A NaN's is negative, so that the last one has it.
  const Shape shape = elements.shape();
  const Shape window(shape.end() - rank, shape.end());
  const Expr count = reduction.count();
  const bool is_short = count.is_constant() && count.constant_term() <= api::largest(DType::Int32);
  const DType dtype = is_short ? DType::Int32 : DType::Int64;
  const Wire taps =
      reduction.spread(api::with_shape(api::cast(iota(builder, count), dtype), window));
  const Wire if_greatest = api::where(equal(elements, reduction.spread(greatest)), taps,
                                      builder.constant(api::largest(dtype), dtype));
  const Wire least =
      reduction.reduce(Op::Min, api::where(unequal(elements, elements), -1 - taps, if_greatest));

  Wire tap = binary(Op::Max, least, -1 - least);
  Wire indices = builder.constant(int64_t{0}, DType::Int64);
  Expr stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Wire size = api::cast(builder.size(sym::max(window[axis], 1)), dtype);
    const Wire position = locate(axis, api::cast(axis > 0 ? tap % size : tap, DType::Int64));
    indices = indices + position * builder.size(stride);
    if (axis > 0) tap = tap / size;
    stride = stride * x.shape()[x.rank() - rank + axis];
  }
  return {reduction.give_reduced(greatest, x.dtype(), false),
          reduction.give_reduced(indices, DType::Int64, false)};
}

/// `counts` has a scalar, or a vector with an element for each window, for each spatial axis.
/// The means are not yet rounded.
Wire means_of(Wire x, const std::vector<Wire>& counts, const Windows& windows) {
  if (!is_floating(x.dtype())) {
    fail<Error::Kind::Type>("{}: the input is {}, but must be floating", x.builder->name(),
                            x.dtype());
  }
  const auto rank = static_cast<int>(counts.size());
  const Wire wide = api::cast(x, api::widened(x.dtype()));
  const api::Reduction reduction = along_windows(windows(wide, constant_like(wide, 0)), rank);
  Wire divisor = constant_like(wide, 1);
  for (int axis = 0; axis < rank; ++axis) {
    const Wire count = api::cast(counts[axis], wide.dtype());
    divisor = divisor *
              (count.rank() > 0 ? along_axis(count, axis, rank, reduction.reduced_shape()) : count);
  }
  const Shape& shape = reduction.reduced_shape();
  return api::with_shape(reduction.sum(reduction.input()) / divisor,
                         {shape.begin(), shape.end() - rank});
}

std::vector<Slide> slides_of(Wire x, const PoolOptions& options) {
  const Builder& builder = *x.builder;
  require_spatial_axes(x, options.size.size());
  const auto rank = static_cast<int>(options.size.size());
  const PerAxis size = for_each_axis(builder, options.size, rank, "window", 1);
  const PerAxis stride =
      options.stride.empty() ? size : for_each_axis(builder, options.stride, rank, "stride", 1);
  const PerAxis padding = for_each_axis(builder, options.padding, rank, "padding", 0);
  const PerAxis dilation = for_each_axis(builder, options.dilation, rank, "dilation", 1);
  std::vector<Slide> slides;
  for (int axis = 0; axis < rank; ++axis) {
    if (2 * padding[axis] > size[axis]) {
      fail("{}: the padding {} is more than half of the window {}", builder.name(),
           bracketed(padding), bracketed(size));
    }
    Slide& slide =
        slides.emplace_back(Slide{size[axis], stride[axis], dilation[axis], padding[axis]});
    const Expr end = padding[axis] + x.shape()[x.rank() - rank + axis];
    const Expr room = end + padding[axis] - slide.span();
    // No window starts in the padding at the end.
    slide.count = options.ceil_mode ? sym::min(sym::ceil_div(room, slide.step) + 1,
                                               sym::ceil_div(end, slide.step))
                                    : sym::floor_div(room, slide.step) + 1;
  }
  require_windows(x, slides);
  return slides;
}

Wire starts_of(Builder& builder, const Slide& slide) {
  return iota(builder, slide.count) * builder.size(slide.step) - builder.size(slide.before);
}

Windows sliding(const std::vector<Slide>& slides) {
  return [slides](Wire tensor, Wire fill) {
    return windows_of(tensor, tensor.rank() - static_cast<int>(slides.size()), slides, fill);
  };
}

/// The windows of adaptive pooling along one axis.
struct Bins {
  Expr extent;
  Expr count;

  /// Their one length, if they are known to have no overlap.
  std::optional<Expr> even_length() const { return sym::exact_quotient(extent, count); }
  Wire starts(Builder& builder) const {
    return iota(builder, count) * builder.size(extent) / builder.size(sym::max(count, 1));
  }
  Wire ends(Builder& builder) const {
    const Wire scaled = (iota(builder, count) + 1) * builder.size(extent) + builder.size(count - 1);
    return scaled / builder.size(sym::max(count, 1));
  }

  /// Splits `axis` into the windows and their elements.
  Wire split(Wire x, int axis, Wire fill) const {
    Builder& builder = *x.builder;
    const auto along = [&](Shape shape, const Shape& extents) {
      shape.insert(shape.erase(shape.begin() + axis), extents.begin(), extents.end());
      return shape;
    };
    if (const auto length = even_length())
      return api::with_shape(x, along(x.shape(), {count, *length}));

    const Expr longest = sym::min(sym::ceil_div(extent - 1, sym::max(count, 1)) + 1, extent);
    const Shape grid = {count, longest};
    const auto by_window = [&](Wire vector) {
      return broadcast_to(api::with_shape(vector, {count, 1}), grid);
    };
    const auto spread = [&](Wire table, const Shape& extents) {
      return broadcast_to(api::with_shape(table, along(Shape(x.rank(), 1), extents)),
                          along(x.shape(), extents));
    };
    const Wire positions = by_window(starts(builder)) + broadcast_to(iota(builder, longest), grid);
    const Wire inside = binary(Op::Min, positions, builder.size(extent - 1));
    const Wire taken = builder.add(graph::Gather{axis}, {x, spread(inside, {count * longest})});
    return api::where(spread(positions < by_window(ends(builder)), grid),
                      api::with_shape(taken, along(x.shape(), grid)), fill);
  }
};

std::vector<Bins> bins_of(Wire x, const Sizes& output_size) {
  Builder& builder = *x.builder;
  require_spatial_axes(x, output_size.size());
  const Shape counts = builder.take_sizes(output_size, "output size");
  require_of_shapes(builder, {x.shape(), counts}, [name = std::string(builder.name())](auto known) {
    const auto image = std::span(known[0]).last(known[1].size());
    if (std::ranges::min(image) > 0 && std::ranges::min(known[1]) >= 0) return;
    fail("{}: cannot pool the last axes of {} to {}", name, bracketed(known[0]),
         bracketed(known[1]));
  });
  std::vector<Bins> bins;
  for (size_t axis = x.rank() - counts.size(); const Expr& count : counts)
    bins.push_back({x.shape()[axis++], count});
  return bins;
}

Windows adaptive(const std::vector<Bins>& bins) {
  return [bins](Wire tensor, Wire fill) {
    const int first = tensor.rank() - static_cast<int>(bins.size());
    std::vector<int> outer = axes_from(0, first);
    std::vector<int> inner;
    for (int axis = first; const Bins& each : bins) {
      tensor = each.split(tensor, axis, fill);
      outer.push_back(axis++);
      inner.push_back(axis++);
    }
    return with_axes(tensor, {outer, inner});
  };
}

}  // namespace

Maxima max_pool(const Tensor& x, const PoolOptions& options) {
  Builder builder(x, "max_pool");
  const Wire input = builder.take(x);
  const std::vector<Slide> slides = slides_of(input, options);
  const auto rank = static_cast<int>(slides.size());
  return maxima_of(input, rank, sliding(slides), [&](int axis, Wire taps) {
    const Wire dilation = builder.size(slides[axis].dilation);
    const Wire starts = starts_of(builder, slides[axis]);
    // Padding wins only if every element is as low as it, and the first of those is then taken.
    const Wire lowest = binary(Op::Min, starts, 0);
    const Wire first = starts + (dilation - 1 - lowest) / dilation * dilation;
    return binary(Op::Max, along_axis(starts, axis, rank, taps.shape()) + taps * dilation,
                  along_axis(first, axis, rank, taps.shape()));
  });
}

Tensor avg_pool(const Tensor& x, const PoolOptions& options, bool counts_padding,
                std::optional<int64_t> divisor) {
  Builder builder(x, "avg_pool");
  const Wire input = builder.take(x);
  const std::vector<Slide> slides = slides_of(input, options);
  if (divisor == 0) fail("avg_pool: the divisor must not be 0");
  std::vector<Wire> counts;
  for (size_t axis = input.rank() - slides.size(); const Slide& slide : slides) {
    if (slide.dilation != 1) fail("avg_pool: the dilation must be 1, not {}", slide.dilation);
    const Expr margin = counts_padding ? slide.before : 0;
    const Expr end = input.shape()[axis++] + margin;
    if (divisor) {
      counts.push_back(builder.size(counts.empty() ? *divisor : 1));
    } else if (!options.ceil_mode && margin == slide.before) {
      counts.push_back(builder.size(slide.size));
    } else {
      const Wire starts = starts_of(builder, slide);
      counts.push_back(binary(Op::Min, starts + builder.size(slide.size), builder.size(end)) -
                       binary(Op::Max, starts, builder.size(-margin)));
    }
  }
  return builder.tensor(api::cast(means_of(input, counts, sliding(slides)), x.dtype()));
}

Maxima adaptive_max_pool(const Tensor& x, const Sizes& output_size) {
  Builder builder(x, "adaptive_max_pool");
  const Wire input = builder.take(x);
  const std::vector<Bins> bins = bins_of(input, output_size);
  const auto rank = static_cast<int>(bins.size());
  return maxima_of(input, rank, adaptive(bins), [&](int axis, Wire taps) {
    return along_axis(bins[axis].starts(builder), axis, rank, taps.shape()) + taps;
  });
}

Tensor adaptive_avg_pool(const Tensor& x, const Sizes& output_size) {
  Builder builder(x, "adaptive_avg_pool");
  const Wire input = builder.take(x);
  const std::vector<Bins> bins = bins_of(input, output_size);
  const auto pooled = [&](Wire tensor, const std::vector<Bins>& some) {
    const auto lengths = transformed(some, [&](const Bins& each) {
      const std::optional<Expr> length = each.even_length();
      return length ? builder.size(*length) : each.ends(builder) - each.starts(builder);
    });
    return means_of(tensor, lengths, adaptive(some));
  };
  // Uneven windows are gathered, which is quick for whole rows. So the last axis comes after them.
  std::vector<Bins> rows = bins;
  std::vector<Bins> columns = bins;
  Wire means = input;
  if (bins.size() > 1 && !bins.back().even_length()) {
    rows.back().count = rows.back().extent;
    means = pooled(input, rows);
    columns.erase(columns.begin(), columns.end() - 1);
  }
  return builder.tensor(api::cast(pooled(means, columns), x.dtype()));
}

}  // namespace frit::ops
