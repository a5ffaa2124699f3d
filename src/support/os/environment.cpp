#include "support/os/environment.h"

#include <glob.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "support/fail.h"

namespace frit {

bool is_set(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0';
}

const char* first_set(std::initializer_list<const char*> names) {
  const auto* found = std::ranges::find_if(names, is_set);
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

std::string path_in(const char* name, std::string fallback) {
  if (!is_set(name)) return fallback;
  std::string path = std::getenv(name);
  if (!path.starts_with('~')) return path;
  const std::string home = path.substr(0, path.find('/'));
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> release(&found, globfree);
  if (glob(home.c_str(), GLOB_TILDE_CHECK | GLOB_NOCHECK, nullptr, &found) != 0) {
    fail("the variable {} is '{}', but {} is no user's home; give the whole path", name, path,
         home);
  }
  return path.replace(0, home.size(), found.gl_pathv[0]);
}

}  // namespace frit
