#include "api/ops/reduction.h"

#include <algorithm>

#include "api/builder/broadcasting.h"
#include "api/builder/complex/complex.h"
#include "api/builder/formulas.h"
#include "api/builder/primitives.h"
#include "support/fail.h"
#include "support/transformed.h"

namespace frit::api {
namespace {

/// The first element along the reduced axes, or 0 if there is none.
Wire first_element(const Reduction& reduction) {
  Wire first = reduction.input();
  Builder& builder = *first.builder;
  for (const int axis : reduction.axes()) {
    const sym::Expr taken = sym::min(first.shape()[axis], 1);
    first = builder.add(graph::Slice{axis, 0, taken}, {first});
    if (taken == 1) continue;
    first = builder.add(graph::Pad{axis, 0, 1 - taken}, {first, constant_like(first, 0)});
  }
  return first;
}

}  // namespace

Reduction::Reduction(Wire x, const Axes& axes)
    : has_own_axes_(x.rank() != 0),
      input_(has_own_axes_ ? x : with_shape(x, {1})),
      axes_(x.builder->take_axes(axes, input_.rank())),
      reduced_shape_(input_.shape()) {
  if (!has_own_axes_) axes_ = {0};
  if (axes_.empty()) {
    fail("{}: there are no axes to reduce; name some of those of {}", x.builder->name(),
         bracketed(x.shape()));
  }
  std::ranges::sort(axes_);
  for (const int axis : axes_) reduced_shape_[axis] = 1;
}

sym::Expr Reduction::count() const {
  return sym::product(transformed(axes_, [&](int axis) { return input_.node().shape[axis]; }));
}

Wire Reduction::count_as(DType dtype) const { return cast(input_.builder->size(count()), dtype); }

Wire Reduction::reduce(Op combiner, Wire full) const {
  return full.builder->add(graph::Reduce{combiner_for(combiner, full.dtype()), axes_}, {full});
}

Wire Reduction::mean(Wire full) const {
  const Wire total = sum(full);
  if (is_complex(full.dtype())) {
    const Complex z = parts_of(total);
    return joined({z.re / count_as(z.re.dtype()), z.im / count_as(z.re.dtype())});
  }
  return total / count_as(full.dtype());
}

Wire Reduction::spread(Wire part) const { return broadcast_to(part, input_.shape()); }

Tensor Reduction::give_reduced(Wire reduced, DType dtype, bool keep_axes) const {
  graph::Shape shape;
  for (int axis = 0; axis < input_.rank() && has_own_axes_; ++axis) {
    if (keep_axes || !std::ranges::binary_search(axes_, axis))
      shape.push_back(reduced_shape_[axis]);
  }
  return reduced.builder->tensor(with_shape(cast(reduced, dtype), shape));
}

Tensor Reduction::give_full(Wire full, DType dtype) const {
  const Wire result = cast(full, dtype);
  return full.builder->tensor(has_own_axes_ ? result : with_shape(result, {}));
}

Moments moments_of(const Reduction& reduction) {
  if (is_complex(reduction.input().dtype())) {
    const Axes axes(reduction.axes().begin(), reduction.axes().end());
    const Complex z = parts_of(reduction.input());
    const Moments re = moments_of({z.re, axes});
    const Moments im = moments_of({z.im, axes});
    return {joined({re.mean, im.mean}), re.squared_deviations + im.squared_deviations};
  }
  const Wire x = cast(reduction.input(), DType::Float64);
  if (reduction.input().dtype() == DType::Float64) {
    const Wire mean = reduction.mean(x);
    const Wire deviation = x - reduction.spread(mean);
    return {mean, reduction.sum(deviation * deviation)};
  }
  // Measured from one of the elements, the sum of squares is at most n + 1 times the result, so the
  // subtraction cancels only digits that float64 has to spare. An infinite origin would turn an
  // infinite mean into NaN.
  const Wire first = cast(first_element(reduction), DType::Float64);
  const Wire origin = where(formulas::isfinite(first), first, constant_like(first, 0));
  const Wire offset = x - reduction.spread(origin);
  const Wire total = reduction.sum(offset);
  const Wire squares = reduction.sum(offset * offset);
  const Wire count = reduction.count_as(DType::Float64);
  const Wire mean = origin + total / count;
  const Wire excess = total * total / binary(Op::Max, count, 1);
  return {mean, binary(Op::Max, squares - excess, 0)};
}

}  // namespace frit::api
