#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace frit {

/// `function` of each item, called in order.
template <typename Range, typename Function>
auto transformed(const Range& items, Function function) {
  std::vector<std::decay_t<decltype(std::invoke(function, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(std::invoke(function, item));
  return results;
}

}  // namespace frit
