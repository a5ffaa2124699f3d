// A convolution is a GEMM whose first operand is a view: one row for each window, with the channels
// innermost. If each filter reads one channel, it is a sum over the windows instead.

#include <algorithm>
#include <numeric>
#include <string>

#include "api/windows/sliding.h"

namespace frit::ops {
namespace {

using api::with_shape;

/// The axes of `x` from `first` on.
Shape last_extents(Wire x, int first) {
  Shape shape = x.shape();
  shape.erase(shape.begin(), shape.begin() + first);
  return shape;
}

/// `x[N, G, ...]` and `filters[G, F, 1, ...]` give [N, G, F, ...].
Wire depthwise_sums(Wire x, Wire filters, std::span<const Slide> slides) {
  const auto rank = static_cast<int>(slides.size());
  const Shape counts = transformed(slides, &Slide::count);
  const Shape sizes = transformed(slides, &Slide::size);
  const Expr batch = x.shape()[0];
  const Expr groups = filters.shape()[0];
  const Expr width = filters.shape()[1];
  const Shape whole = joined({{batch, groups, width}, counts, sizes});
  const auto factor = [&](Wire wire, const Shape& shape) {
    return api::broadcast_to(with_shape(api::cast(wire, api::widened(x.dtype())), shape), whole);
  };
  const Wire windows = windows_of(x, 2, slides, constant_like(x, 0));
  const Wire products = factor(windows, joined({{batch, groups, 1}, counts, sizes})) *
                        factor(filters, joined({{1, groups, width}, Shape(rank, 1), sizes}));
  const graph::Reduce sum{.axes = axes_from(3 + rank, rank), .form = graph::Reduce::Form::Products};
  return with_shape(x.builder->add(sum, {products}), joined({{batch, groups, width}, counts}));
}

/// `x[N, G * C, ...]` and `filters[G, F, C, ...]` give [N, G, F, ...], not yet rounded.
Wire convolved(Wire x, Wire filters, std::span<const Slide> slides) {
  const Expr groups = filters.shape()[0];
  const Expr width = filters.shape()[1];
  const Expr channels = filters.shape()[2];
  x = api::requiring_shape(x, joined({{x.shape()[0], groups * channels}, last_extents(x, 2)}),
                           "input");
  if (channels == 1 && groups != 1) return depthwise_sums(x, filters, slides);

  const auto rank = static_cast<int>(slides.size());
  const Shape pixels = joined({{x.shape()[0]}, transformed(slides, &Slide::count)});
  const Shape sizes = transformed(slides, &Slide::size);
  const Expr k = sym::product(sizes) * channels;
  const Wire image = with_axes(x, {{0}, axes_from(2, rank), {1}});
  const Wire windows = with_shape(windows_of(image, 1, slides, constant_like(x, 0)),
                                  joined({pixels, {groups, channels}, sizes}));
  const Wire rows = with_axes(
      windows, {{rank + 1}, axes_from(0, rank + 1), axes_from(rank + 3, rank), {rank + 2}});
  const Wire columns = with_axes(filters, {{0, 1}, axes_from(3, rank), {2}});
  const Wire sums = x.builder->add(
      graph::Matmul{}, {with_shape(rows, {groups, sym::product(pixels), k}),
                        with_axes(with_shape(columns, {groups, width, k}), {{0, 2, 1}})});
  return with_axes(with_shape(sums, joined({{groups}, pixels, {width}})),
                   {{1, 0, rank + 2}, axes_from(2, rank)});
}

/// The checked arguments of either kind of convolution.
class Convolution {
 public:
  Convolution(Builder& builder, const Tensor& x, const Tensor& weight,
              const std::optional<Tensor>& bias, const ConvOptions& options, bool is_transposed)
      : input(builder.take(x)),
        filters(builder.take(weight)),
        rank(weight.rank() - 2),
        groups(for_each_axis(builder, {options.groups}, 1, "number of groups", 1)[0]),
        has_batch_(x.rank() == weight.rank()) {
    if (bias) bias_ = builder.take(*bias);
    check_types();
    if (!has_batch_) input = with_shape(input, joined({{1}, input.shape()}));
    require_channels(is_transposed);
    stride = for_each_axis(builder, options.stride, rank, "stride", 1);
    padding = for_each_axis(builder, options.padding.value_or(PerAxis{0}), rank, "padding", 0);
    dilation = for_each_axis(builder, options.dilation, rank, "dilation", 1);
    const Expr in_group = sym::floor_div(filters.shape()[0], groups);
    filters = with_shape(filters, joined({{groups, in_group}, last_extents(filters, 1)}));
  }

  /// Takes the sums as [N, G, F, ...].
  Tensor finish(Wire sums) const {
    const Expr width = groups * sums.shape()[2];
    const Shape one_image = joined({{width}, last_extents(sums, 3)});
    sums = with_shape(sums, has_batch_ ? joined({{sums.shape()[0]}, one_image}) : one_image);
    if (bias_) {
      const Wire offsets = api::cast(api::requiring_shape(*bias_, {width}, "bias"), sums.dtype());
      sums = sums + api::broadcast_to(with_shape(offsets, joined({{width}, Shape(rank, 1)})),
                                      sums.shape());
    }
    return sums.builder->tensor(api::cast(sums, input.dtype()));
  }

  /// [N, C, ...]
  Wire input;
  /// The weight, with its first axis split by group.
  Wire filters;
  /// The number of spatial axes.
  int rank;
  int64_t groups;
  PerAxis stride;
  PerAxis padding;
  PerAxis dilation;

 private:
  void check_types() const {
    const std::string_view name = input.builder->name();
    if (rank < 1 || (!has_batch_ && input.rank() != rank + 1)) {
      fail("{}: the weight {} needs at least three axes, and the input {} as many or one fewer",
           name, bracketed(filters.shape()), bracketed(input.shape()));
    }
    if (!is_floating(input.dtype()))
      fail<Error::Kind::Type>("{}: the input is {}, but must be floating", name, input.dtype());
    for (const auto& [other, role] :
         {std::pair(filters, "weight"), {bias_.value_or(input), "bias"}}) {
      if (other.dtype() == input.dtype()) continue;
      fail<Error::Kind::Type>("{}: the input is {}, but the {} is {}; cast one of them", name,
                              input.dtype(), role, other.dtype());
    }
  }

  void require_channels(bool is_transposed) const {
    const auto check = [name = std::string(input.builder->name()), count = groups,
                        is_transposed](auto known) {
      const auto& weight = known[1];
      if (weight[0] % count != 0) {
        fail("{}: {} groups do not divide the first axis of the weight {}", name, count,
             bracketed(weight));
      }
      const int64_t needed = is_transposed ? weight[0] : weight[1] * count;
      if (known[0][1] == needed) return;
      fail("{}: the input {} has {} channels, but with groups={} the weight {} takes {}", name,
           bracketed(known[0]), known[0][1], count, bracketed(weight), needed);
    };
    require_of_shapes(*input.builder, {input.shape(), filters.shape()}, check);
  }

  bool has_batch_;
  std::optional<Wire> bias_;
};

// A transposed convolution adds `x[i] * w[t]` to position `stride * i + dilation * t`. Each
// *phase*, the positions with one remainder by the stride, gets only some of the taps t, and is an
// ordinary convolution with those. So nothing multiplies a zero between two elements.
//
//   stride 2, 3 taps      y[2q] = x[q - 1] * w[2] + x[q] * w[0]      y[2q + 1] = x[q] * w[1]

/// Consecutive phases along one axis that read the same windows, and so share a GEMM.
struct Phases {
  Expr count;
  Slide slide;
  /// The first phase's taps. Each next phase has those that follow them.
  Expr first_tap;
  int64_t tap_step = 1;
};

/// For the positions from `stride * first` up to `stride * (first + count)`.
std::vector<Phases> phases_of(const Expr& taps, int64_t stride, int64_t dilation, int64_t first,
                              const Expr& count) {
  const int64_t shared = std::gcd(stride, dilation);
  const int64_t tap_step = stride / shared;
  std::vector<Phases> all;
  const auto add = [&](const Expr& phases, const Expr& first_tap, const Expr& size, int64_t delay) {
    Slide slide{.size = size, .dilation = dilation / shared, .count = count, .is_reversed = true};
    slide.before = slide.span() - 1 + delay - first;
    if (phases != 0) all.push_back({phases, slide, first_tap, tap_step});
  };
  if (dilation == 1) {
    const Expr longer = sym::mod(taps, stride);
    add(longer, 0, sym::floor_div(taps, stride) + 1, 0);
    add(stride - longer, longer, sym::floor_div(taps, stride), 0);
    return all;
  }
  for (int64_t phase = 0; phase < stride; ++phase) {
    int64_t tap = 0;
    while (tap < tap_step && tap * dilation % stride != phase) ++tap;
    const Expr size = tap < tap_step ? sym::ceil_div(sym::max(taps - tap, 0), tap_step) : 0;
    add(1, tap, size, tap * dilation / stride);
  }
  return all;
}

/// One choice of phases for each axis, as [N, G, phases..., F, positions...].
Wire convolve_phases(const Convolution& conv, std::span<const Phases> chosen) {
  Builder& builder = *conv.input.builder;
  Wire taps = conv.filters;
  for (int axis = 3; const auto& [count, slide, first_tap, tap_step] : chosen) {
    const Expr rest = sym::max(taps.shape()[axis] - first_tap, 0);
    taps = builder.add(graph::Slice{axis, first_tap, rest}, {taps});
    taps = builder.add(graph::Unfold{axis++, count, slide.size, 1, tap_step}, {taps});
  }
  const int rank = conv.rank;
  const Shape outputs = joined({transformed(chosen, &Phases::count), {taps.shape()[2]}});
  const std::vector<Slide> slides = transformed(chosen, &Phases::slide);
  const Wire filters =
      with_shape(with_axes(taps, {{0}, axes_from(3, rank), {2, 1}, axes_from(3 + rank, rank)}),
                 joined({{conv.groups, sym::product(outputs), taps.shape()[1]},
                         last_extents(taps, 3 + rank)}));
  const Wire sums = convolved(conv.input, filters, slides);
  return with_shape(sums, joined({{sums.shape()[0], conv.groups}, outputs, last_extents(sums, 3)}));
}

/// The same, with all the phases of the axes for which none is `chosen` yet.
Wire convolve_every_phase(const Convolution& conv, std::span<const std::vector<Phases>> by_axis,
                          std::vector<Phases> chosen) {
  const auto axis = static_cast<int>(chosen.size());
  if (axis == conv.rank) return convolve_phases(conv, chosen);
  std::vector<Wire> pieces;
  for (const Phases& phases : by_axis[axis]) {
    chosen.push_back(phases);
    pieces.push_back(convolve_every_phase(conv, by_axis, chosen));
    chosen.pop_back();
  }
  return pieces.size() == 1 ? pieces[0] : conv.input.builder->add(graph::Cat{2 + axis}, pieces);
}

void require_output_padding(const Convolution& conv, const Shape& extra) {
  require_of_shapes(
      *conv.input.builder, {extra}, [stride = conv.stride, dilation = conv.dilation](auto known) {
        for (size_t axis = 0; axis < stride.size(); ++axis) {
          if (known[0][axis] >= 0 && known[0][axis] < std::max(stride[axis], dilation[axis]))
            continue;
          fail(
              "conv_transpose: the output padding {} must be at least 0, and below the stride {} "
              "or "
              "the dilation {}",
              bracketed(known[0]), bracketed(stride), bracketed(dilation));
        }
      });
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
            const ConvOptions& options) {
  Builder builder(x, "conv");
  const Convolution conv(builder, x, weight, bias, options, false);
  if (!options.padding && std::ranges::max(conv.stride) > 1)
    fail("conv: the padding \"same\" needs a stride of 1, not {}", bracketed(conv.stride));
  std::vector<Slide> slides;
  for (int axis = 0; axis < conv.rank; ++axis) {
    Slide& slide = slides.emplace_back(
        Slide{conv.filters.shape()[3 + axis], conv.stride[axis], conv.dilation[axis]});
    const Expr margins = options.padding ? 2 * conv.padding[axis] : slide.span() - 1;
    slide.before = sym::floor_div(margins, 2);
    slide.count =
        sym::floor_div(conv.input.shape()[2 + axis] + margins - slide.span(), slide.step) + 1;
  }
  require_windows(conv.input, slides);
  return conv.finish(convolved(conv.input, conv.filters, slides));
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                      const ConvOptions& options, const Sizes& output_padding) {
  Builder builder(x, "conv_transpose");
  const Convolution conv(builder, x, weight, bias, options, true);
  if (!options.padding) fail("conv_transpose: the padding must be given as numbers");
  const int rank = conv.rank;
  Shape extra = builder.take_sizes(output_padding, "output padding");
  if (extra.size() == 1) extra.resize(rank, extra.front());
  if (std::ssize(extra) != rank) {
    fail(
        "conv_transpose: the output padding {} needs one entry, or one for each of {} spatial axes",
        bracketed(extra), rank);
  }
  require_output_padding(conv, extra);

  std::vector<Slide> forward;
  std::vector<std::vector<Phases>> phases;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t stride = conv.stride[axis];
    const int64_t padding = conv.padding[axis];
    Slide& slide =
        forward.emplace_back(Slide{conv.filters.shape()[3 + axis], stride, conv.dilation[axis]});
    slide.count =
        (conv.input.shape()[2 + axis] - 1) * stride + slide.span() - 2 * padding + extra[axis];
    phases.push_back(phases_of(slide.size, stride, slide.dilation, padding / stride,
                               sym::ceil_div(slide.count + padding % stride, stride)));
  }
  require_windows(conv.input, forward);

  Wire sums = convolve_every_phase(conv, phases, {});
  std::vector<std::vector<int>> order = {{0, 1, 2 + rank}};
  Shape shape = {sums.shape()[0], conv.groups, sums.shape()[2 + rank]};
  for (int axis = 0; axis < rank; ++axis) {
    order.push_back({3 + rank + axis, 2 + axis});
    shape.push_back(sums.shape()[3 + rank + axis] * conv.stride[axis]);
  }
  sums = with_shape(with_axes(sums, order), shape);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t start = conv.padding[axis] % conv.stride[axis];
    sums = builder.add(graph::Slice{3 + axis, start, forward[axis].count}, {sums});
  }
  return conv.finish(sums);
}

}  // namespace frit::ops
