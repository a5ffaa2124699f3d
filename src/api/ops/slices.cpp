// The operators that take some of the elements along an axis. The graph's slices must be in range,
// so indices are clamped here, by expressions kept as small as what is known allows.

#include <utility>

#include "api/builder/builder.h"
#include "frit/ops.h"
#include "support/fail.h"

namespace frit::ops {
namespace {

using api::Builder;
using api::Integers;
using api::Wire;
using sym::Expr;

/// No tensor is this long, so an index beyond it means "to the end", as PyTorch's 2^63 - 1 does.
constexpr int64_t kBeyondAnyExtent = int64_t{1} << 62;

/// Below this, an index that is out of range cannot overflow an offset.
constexpr int64_t kMaxMargin = int64_t{1} << 20;

/// Whether `index` is `extent / n`, as when a tensor is cut in halves.
bool is_fraction_of(const Expr& index, const Expr& extent) {
  const sym::Atom* atom = index.as_atom();
  return atom != nullptr && atom->kind() == sym::Atom::Kind::Div && atom->operands()[0] == extent;
}

/// Where Python's `index` points along an axis: between 0 and `extent`, both included.
Expr clamped(const Expr& index, const Expr& extent, const Integers& integers) {
  if (const auto constant = index.as_constant()) {
    if (*constant >= kBeyondAnyExtent) return extent;
    if (*constant == 0 || *constant <= -kBeyondAnyExtent) return 0;
  }
  if (index == extent) return extent;
  if (!integers.is_non_negative(index)) {
    return sym::if_negative(index, sym::max(index + extent, 0), sym::min(index, extent));
  }
  const bool is_in_range =
      is_fraction_of(index, extent) || integers.is_non_negative(extent - index);
  return is_in_range ? index : sym::min(index, extent);
}

/// `max(length, 0)`. Where `length` is `max(e, 0) - k` that is `max(e - k, 0)`, so that the extents
/// of a chain of stencils do not nest.
Expr at_least_zero(const Expr& length) {
  const int64_t offset = length.constant_term();
  const Expr rest = length - offset;
  const sym::Atom* atom = rest.as_atom();
  if (offset <= 0 && atom != nullptr && atom->kind() == sym::Atom::Kind::Max) {
    const Expr& a = atom->operands()[0];
    const Expr& b = atom->operands()[1];
    if (a == 0 || b == 0) return sym::max(a + b + offset, 0);
  }
  return sym::max(length, 0);
}

struct Range {
  Expr start;
  Expr length;
};

/// The elements that Python's `from:to` takes from an axis of extent `whole`.
///
/// An empty slice reads nothing, so a small constant start may lie past the end, and such an end
/// before the start. Leaving them so gives `1:-1`, `2:` and `:-2` the one length max(n - 2, 0).
Range resolve(const Expr& from, const Expr& to, const Expr& whole, const Integers& integers) {
  const auto is_margin = [&](int64_t index) {
    return index > 0 && index < kMaxMargin && !whole.is_constant();
  };
  const bool is_start_loose = from.is_constant() && is_margin(from.constant_term());
  const bool is_end_loose =
      to.is_constant() && to.constant_term() > -kMaxMargin && is_margin(-to.constant_term());
  const Expr start = is_start_loose ? from : clamped(from, whole, integers);
  const Expr end = is_end_loose ? whole + to : clamped(to, whole, integers);
  const bool is_ordered = (start == 0 && !is_end_loose) || (end == whole && !is_start_loose) ||
                          integers.is_non_negative(end - start);
  return {start, is_ordered ? end - start : at_least_zero(end - start)};
}

Wire sliced(Wire x, int axis, const Expr& from, const Expr& to, int64_t step) {
  const Expr whole = x.shape()[axis];
  const auto [start, length] = resolve(from, to, whole, x.builder->definition().integers);
  const Expr extent = step >= kBeyondAnyExtent ? sym::min(length, 1) : sym::ceil_div(length, step);
  if (extent == whole && start == 0) return x;
  // A step that is never taken could still overflow a stride.
  if (step >= kBeyondAnyExtent || extent == 0 || extent == 1) step = 1;
  return x.builder->add(graph::Slice{axis, start, extent, step}, {x});
}

}  // namespace

Tensor slice(const Tensor& x, const Sizes& starts, const Sizes& ends,
             const std::vector<int64_t>& steps) {
  Builder builder(x, "slice");
  Wire result = builder.take(x);
  const auto require_one_per_axis = [&](size_t count, std::string_view what) {
    if (std::cmp_not_equal(count, x.rank())) {
      fail("slice: the shape {} needs {} {}, one for each axis, but was given {}",
           bracketed(result.shape()), x.rank(), what, count);
    }
  };
  require_one_per_axis(starts.size(), "starts");
  require_one_per_axis(ends.size(), "ends");
  if (!steps.empty()) require_one_per_axis(steps.size(), "steps");

  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t step = steps.empty() ? 1 : steps[axis];
    if (step <= 0) {
      fail("slice: the step along axis {} is {}, but must be positive; flip reverses an axis", axis,
           step);
    }
    result = sliced(result, axis, builder.take_size(starts[axis], "start"),
                    builder.take_size(ends[axis], "end"), step);
  }
  return builder.tensor(result);
}

Tensor select(const Tensor& x, const Operand& index, int64_t axis) {
  Builder builder(x, "select");
  const Wire input = builder.take(x);
  const int along = builder.take_axis(axis, input.rank());
  graph::Shape shape = input.shape();
  Expr start = builder.take_size(index, "index");
  if (!builder.definition().integers.is_non_negative(start)) {
    // An index that is too low stays as it is, for the error to quote.
    const Expr wrapped = start + shape[along];
    start = sym::if_negative(start, sym::if_negative(wrapped, start, wrapped), start);
  }
  const Wire element = builder.add(graph::Slice{along, start, 1}, {input});
  shape.erase(shape.begin() + along);
  return builder.tensor(builder.add(graph::Reshape{std::move(shape)}, {element}));
}

Tensor flip(const Tensor& x, const Axes& axes) {
  Builder builder(x, "flip");
  Wire result = builder.take(x);
  for (const int axis : builder.take_axes(axes, x.rank())) {
    const Expr extent = result.shape()[axis];
    if (extent == 0 || extent == 1) continue;
    result = builder.add(graph::Slice{axis, extent - 1, extent, -1}, {result});
  }
  return builder.tensor(result);
}

}  // namespace frit::ops
