#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "frit/array.h"

namespace frit::reference {

/// A row-major array of `elements`, whose type has the size of `dtype`.
template <typename T>
Array array_of(DType dtype, std::vector<int64_t> sizes, const std::vector<T>& elements) {
  Array array(Layout::row_major(dtype, std::move(sizes)));
  std::copy(elements.begin(), elements.end(), static_cast<T*>(array.data()));
  return array;
}

template <typename T>
std::vector<T> elements_of(const Array& array) {
  const auto* first = static_cast<const T*>(array.data());
  return {first, first + array.layout().element_count()};
}

}  // namespace frit::reference
