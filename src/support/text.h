#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <concepts>
#include <functional>
#include <string>
#include <string_view>

namespace frit {

namespace printing {

// Ties with fmt's catch-all `to_string`, so that only an overload for the very type counts.
template <typename T>
void to_string(const T&) = delete;

/// Any of Frit's types with a `to_string` can be a format argument.
template <typename T>
concept Printable = requires(const T& value) {
  { to_string(value) } -> std::same_as<std::string>;
};

}  // namespace printing

/// Out of line, so that the header-only formatter is compiled once.
std::string vstrformat(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Args>
std::string strformat(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return vstrformat(pattern, fmt::make_format_args(arguments...));
}

template <typename Range, typename Projection = std::identity>
std::string join(const Range& items, std::string_view separator = ", ", Projection project = {}) {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result += strformat("{}{}", before, std::invoke(project, item));
    before = separator;
  }
  return result;
}

/// "[4, 6]"
template <typename Range>
std::string bracketed(const Range& items) {
  return "[" + join(items) + "]";
}

/// `text` as the inside of a string literal of C++, in printable ASCII. It has no opening
/// parenthesis either, so that a search of a source for a call finds none in it.
std::string escaped(std::string_view text);

}  // namespace frit

template <frit::printing::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }

  template <typename Context>
  auto format(const T& value, Context& context) const {
    const std::string text = to_string(value);
    return std::copy(text.begin(), text.end(), context.out());
  }
};
