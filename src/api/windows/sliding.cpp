#include "api/windows/sliding.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

namespace frit::ops {
namespace {

/// No tensor's axis is nearly so long, and sums of a few products of these do not overflow.
constexpr int64_t kLargestSetting = int64_t{1} << 30;

}  // namespace

Wire windows_of(Wire x, int first_axis, std::span<const Slide> slides, Wire fill) {
  Builder& builder = *x.builder;
  std::vector<graph::Unfold> unfolds;
  for (int axis = first_axis; const Slide& slide : slides) {
    unfolds.push_back({axis, slide.count, slide.size, slide.step, slide.dilation});
    const Expr overhang = unfolds.back().reach() - slide.before - x.shape()[axis];
    const Expr after = sym::max(sym::max(overhang, -slide.before - x.shape()[axis]), 0);
    if (slide.before != 0 || after != 0)
      x = builder.add(graph::Pad{axis, slide.before, after, true}, {x, fill});
    ++axis;
  }
  for (size_t k = 0; k < slides.size(); ++k) {
    x = builder.add(unfolds[k], {x});
    if (!slides[k].is_reversed) continue;
    x = builder.add(graph::Slice{x.rank() - 1, slides[k].size - 1, slides[k].size, -1}, {x});
  }
  return x;
}

PerAxis for_each_axis(const Builder& builder, PerAxis given, int count, std::string_view role,
                      int64_t least) {
  if (given.size() != 1 && std::ssize(given) != count) {
    fail("{}: the {} {} needs one entry, or one for each of {} spatial axes", builder.name(), role,
         bracketed(given), count);
  }
  if (std::ranges::min(given) < least || std::ranges::max(given) > kLargestSetting) {
    fail("{}: the {} {} must be from {} to {}", builder.name(), role, bracketed(given), least,
         kLargestSetting);
  }
  given.resize(count, given.front());
  return given;
}

void require_of_shapes(Builder& builder, const std::vector<Shape>& shapes, ShapeCheck check) {
  const auto extents = transformed(joined(shapes), [&](const Expr& e) { return builder.size(e); });
  const auto ranks = transformed(shapes, [](const Shape& shape) { return shape.size(); });
  builder.require(extents, [ranks, check = std::move(check)](std::span<const Number> values) {
    std::vector<std::vector<int64_t>> known;
    for (const size_t rank : ranks) {
      known.push_back(transformed(values.first(rank),
                                  [](const Number& extent) { return std::get<int64_t>(extent); }));
      values = values.subspan(rank);
    }
    check(known);
  });
}

void require_windows(Wire x, std::span<const Slide> slides) {
  const std::vector<Shape> shapes = {x.shape(), transformed(slides, &Slide::size),
                                     transformed(slides, &Slide::count)};
  require_of_shapes(
      *x.builder, shapes,
      [name = std::string(x.builder->name()),
       dilation = transformed(slides, &Slide::dilation)](auto known) {
        const auto& sizes = known[1];
        const auto& counts = known[2];
        const int64_t shortest = std::ranges::min(std::span(known[0]).last(sizes.size()));
        if (std::min({shortest, std::ranges::min(sizes), std::ranges::min(counts)}) > 0) return;
        fail(
            "{}: windows of {} do not fit the input {}: with this padding, and the dilation {}, "
            "the "
            "result's last axes would be {}",
            name, bracketed(sizes), bracketed(known[0]), bracketed(dilation), bracketed(counts));
      });
}

std::vector<int> axes_from(int first, int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Wire with_axes(Wire x, const std::vector<std::vector<int>>& runs) {
  std::vector<int> axes;
  for (const std::vector<int>& run : runs) axes.insert(axes.end(), run.begin(), run.end());
  return std::ranges::is_sorted(axes) ? x : x.builder->add(graph::Permute{axes}, {x});
}

Shape joined(const std::vector<Shape>& parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

Tensor unfold(const Tensor& x, int64_t axis, const Operand& size, int64_t step, int64_t dilation) {
  Builder builder(x, "unfold");
  const Wire input = builder.take(x);
  const int along = builder.take_axis(axis, input.rank());
  const Slide slide{.size = builder.take_size(size, "size"),
                    .step = for_each_axis(builder, {step}, 1, "step", 1)[0],
                    .dilation = for_each_axis(builder, {dilation}, 1, "dilation", 1)[0]};
  const Expr span = sym::max(slide.span(), 0);
  require_of_shapes(builder, {input.shape(), {slide.size, span}}, [along](auto known) {
    if (known[1][0] >= 0 && known[1][1] <= known[0][along]) return;
    fail("unfold: a window of size {}, which spans {}, does not fit axis {} of {}", known[1][0],
         known[1][1], along, bracketed(known[0]));
  });
  const Expr count = sym::floor_div(input.shape()[along] - span, step) + 1;
  return builder.tensor(
      builder.add(graph::Unfold{along, count, slide.size, step, dilation}, {input}));
}

}  // namespace frit::ops
