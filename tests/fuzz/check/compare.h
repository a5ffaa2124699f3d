#pragma once

#include <optional>
#include <string>
#include <vector>

#include "accuracy.h"
#include "frit/array.h"
#include "support/literal.h"

namespace frit::fuzz {

/// A complex element is two real numbers, and any other is one.
constexpr int parts_in(DType dtype) { return is_complex(dtype) ? 2 : 1; }

/// `array` is row-major. `position` counts real numbers.
Literal element(const Array& array, int64_t position);

/// Whether a correct kernel could give `actual`. Zeros keep their sign, and any NaN equals any
/// NaN of over 8 bits.
bool agrees(const Literal& actual, const Literal& expected, const Accuracy& accuracy);

/// Whether `layout` is dense: in `axis_order` if there is one, and otherwise in any order.
bool is_dense(const Layout& layout, const std::optional<std::vector<int>>& axis_order);

/// Describes the first element that does not agree. The two have the same dtype and sizes.
std::optional<std::string> first_difference(const ArrayView& actual, const Array& expected,
                                            const Accuracy& accuracy);

}  // namespace frit::fuzz
