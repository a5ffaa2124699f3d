#pragma once

#include <source_location>
#include <string_view>
#include <utility>

#include "frit/error.h"
#include "support/text.h"

namespace frit {

/// Reports a user's mistake.
template <Error::Kind kKind = Error::Kind::Value, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Error(strformat(pattern, std::forward<Args>(arguments)...), kKind);
}

/// Reports a fault in Frit.
[[noreturn]] void fail_internally(std::string_view what,
                                  std::source_location where = std::source_location::current());

/// Checks an invariant, in every build.
inline void ensure(bool holds, std::string_view invariant,
                   std::source_location where = std::source_location::current()) {
  if (!holds) fail_internally(strformat("expected that {}", invariant), where);
}

/// Ends a switch that covers its enum.
[[noreturn]] inline void unreachable(std::source_location where = std::source_location::current()) {
  fail_internally("reached a case that cannot occur", where);
}

}  // namespace frit
