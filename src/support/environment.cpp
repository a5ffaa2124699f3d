#include "support/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "support/fail.h"

namespace frit {

const char* first_set(std::initializer_list<const char*> names) {
  const auto* found = std::ranges::find_if(names, [](const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0';
  });
  return found != names.end() ? *found : nullptr;
}

std::optional<int> first_number(std::initializer_list<const char*> names) {
  const char* name = first_set(names);
  if (name == nullptr) return {};
  const std::string_view text = std::getenv(name);
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 0) {
    fail("the variable {} is '{}', but must be a whole number", name, text);
  }
  return number;
}

}  // namespace frit
