// The operators that read or write some of the elements along an axis. The graph's slices must be
// in range, so indices are clamped here, by expressions kept as small as what is known allows.

#include <string_view>
#include <utility>
#include <vector>

#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

using api::Integers;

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

void require_for_each_axis(Wire x, size_t count, std::string_view what) {
  if (std::cmp_equal(count, x.rank())) return;
  fail("{}: the shape {} needs {} {}, one for each axis, but was given {}", x.builder->name(),
       bracketed(x.shape()), x.rank(), what, count);
}

Wire take_start(Builder& builder, const Operand& operand) {
  const Wire start = builder.take(operand);
  if (start.rank() != 0 || !is_integer(start.dtype())) {
    fail<Error::Kind::Type>("{}: a start must be an integer scalar or 0-d tensor, not {}{}",
                            builder.name(), start.dtype(), bracketed(start.shape()));
  }
  const std::optional<Expr> expr = builder.definition().integers.expression(start.value);
  if (expr && expr->is_constant()) return builder.size(*expr);
  return start.dtype() == DType::Int32 ? start : api::cast(start, DType::Int64);
}

}  // namespace

Tensor slice(const Tensor& x, const Sizes& starts, const Sizes& ends,
             const std::vector<int64_t>& steps) {
  Builder builder(x, "slice");
  Wire result = builder.take(x);
  require_for_each_axis(result, starts.size(), "starts");
  require_for_each_axis(result, ends.size(), "ends");
  if (!steps.empty()) require_for_each_axis(result, steps.size(), "steps");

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
  Shape shape = input.shape();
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

Tensor dynamic_slice(const Tensor& x, const std::vector<Operand>& starts, const Sizes& sizes,
                     bool clamp) {
  Builder builder(x, "dynamic_slice");
  Wire result = builder.take(x);
  require_for_each_axis(result, starts.size(), "starts");
  require_for_each_axis(result, sizes.size(), "sizes");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Wire start = take_start(builder, starts[axis]);
    const Expr extent = builder.take_size(sizes[axis], "size");
    const bool is_whole = extent == result.shape()[axis] && (clamp || start.as_real() == 0);
    if (!is_whole) result = builder.add(graph::DynamicSlice{axis, extent, clamp}, {result, start});
  }
  return builder.tensor(result);
}

Tensor dynamic_update_slice(const Tensor& x, const Tensor& update,
                            const std::vector<Operand>& starts, bool clamp) {
  Builder builder(x, "dynamic_update_slice");
  std::vector<Wire> operands = {builder.take(x), builder.take(update)};
  require_for_each_axis(operands[0], starts.size(), "starts");
  for (const Operand& start : starts) operands.push_back(take_start(builder, start));
  return builder.tensor(builder.add(graph::UpdateSlice{clamp}, operands));
}

}  // namespace frit::ops
