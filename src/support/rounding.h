#pragma once

#include <bit>
#include <cstdint>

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

}  // namespace frit
