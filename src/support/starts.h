#pragma once

#include <cstdint>
#include <string_view>

#include "support/fail.h"

namespace frit {

/// Raises the error of a dynamic slice that fits only at the starts from 0 to `last`. The message
/// begins with `name`, and has `place` before the remedy.
inline void require_start(std::string_view name, int64_t start, int64_t last,
                          std::string_view place = {}) {
  if (start >= 0 && start <= last) return;
  fail<Error::Kind::Index>(
      "{}: start {} is out of range, since the slice fits only at 0 to {}{}; pass clamp=True to "
      "take the nearest start that fits",
      name, start, last, place);
}

/// The `name` in a plan, whose steps do not know the operators that they came from.
inline constexpr std::string_view kAnyDynamicSlice = "dynamic_slice or dynamic_update_slice";

}  // namespace frit
