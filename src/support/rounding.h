#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

// For counts, which are not negative.

namespace frit {

constexpr int64_t divide_up(int64_t count, int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

/// The least power of two that is at least `count`.
constexpr int64_t power_of_two_above(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

/// The greatest power of two that is at most `count`; 0 for 0.
constexpr int64_t power_of_two_below(int64_t count) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count)));
}

/// The greatest divisor of `extent` that is at most `most`, and a multiple of `unit`.
constexpr std::optional<int64_t> divisor_up_to(int64_t extent, int64_t most, int64_t unit = 1) {
  for (int64_t part = std::min(most, extent) / unit * unit; part > 0; part -= unit) {
    if (extent % part == 0) return part;
  }
  return std::nullopt;
}

}  // namespace frit
