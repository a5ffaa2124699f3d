#include "check/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "reference/window.h"
#include "support/text.h"
#include "values.h"

namespace frit::fuzz {
namespace {

/// How many steps apart two floats are, neither of them NaN.
uint64_t ulps_between(const Literal& a, const Literal& b) {
  const uint64_t sign = uint64_t{1} << (8 * size_of(a.dtype) - 1);
  const uint64_t low = std::min(a.bits & ~sign, b.bits & ~sign);
  const uint64_t high = std::max(a.bits & ~sign, b.bits & ~sign);
  return ((a.bits ^ b.bits) & sign) != 0 ? high + low : high - low;
}

std::vector<int64_t> index_of(int64_t position, const Layout& row_major) {
  std::vector<int64_t> index(row_major.sizes.size());
  for (size_t axis = 0; axis < row_major.sizes.size(); ++axis) {
    index[axis] = position / row_major.strides[axis] % row_major.sizes[axis];
  }
  return index;
}

}  // namespace

Literal element(const Array& array, int64_t position) {
  Literal value{part_dtype(array.layout().dtype)};
  const int bytes = size_of(value.dtype);
  std::memcpy(&value.bits, static_cast<const std::byte*>(array.data()) + position * bytes, bytes);
  return value;
}

bool agrees(const Literal& actual, const Literal& expected, const Accuracy& accuracy) {
  if (actual == expected) return true;
  if (actual.dtype == DType::Bool) {
    // An input's unusual byte may be passed through, but a kernel may not invent one.
    return is_drawn_bool(actual.bits) && actual.number() == expected.number();
  }
  if (!is_floating(actual.dtype) || is_float8(actual.dtype)) return false;
  const double a = std::get<double>(actual.number());
  const double b = std::get<double>(expected.number());
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (a == 0 && b == 0) return false;
  if ((std::isinf(a) || std::isinf(b)) && !accuracy.may_overflow) return false;
  return ulps_between(actual, expected) <= static_cast<uint64_t>(accuracy.ulps);
}

bool is_dense(const Layout& layout, const std::optional<std::vector<int>>& axis_order) {
  if (layout.strides.size() != layout.sizes.size()) return false;
  if (layout.element_count() == 0) return true;
  std::vector<int> order(layout.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int axis) { return layout.strides[axis]; });

  int64_t stride = layout.element_count();
  for (const int axis : axis_order.value_or(order)) {
    stride /= layout.sizes[axis];
    if (layout.sizes[axis] > 1 && layout.strides[axis] != stride) return false;
  }
  return true;
}

std::optional<std::string> first_difference(const ArrayView& actual, const Array& expected,
                                            const Accuracy& accuracy) {
  const Layout& layout = expected.layout();
  const Array row_major(layout);
  reference::Window(actual).copy_to(reference::Window(row_major.view()));
  if (std::memcmp(row_major.data(), expected.data(), layout.byte_count()) == 0) return std::nullopt;

  const int parts = parts_in(layout.dtype);
  for (int64_t position = 0, count = layout.element_count() * parts; position < count; ++position) {
    const Literal got = element(row_major, position);
    const Literal wanted = element(expected, position);
    if (!agrees(got, wanted, accuracy)) {
      return strformat("element {} is {} ({:#x}), but should be {} ({:#x}) to within {} ULP",
                       bracketed(index_of(position / parts, layout)), got, got.bits, wanted,
                       wanted.bits, accuracy.ulps);
    }
  }
  return std::nullopt;
}

}  // namespace frit::fuzz
