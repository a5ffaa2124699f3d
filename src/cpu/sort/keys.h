#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace frit::cpu {

/// An element's key, which sorts as an unsigned integer, and where in its row it stood.
template <std::unsigned_integral Key>
struct Item {
  Key key;
  uint32_t position;
};

/// The order of `graph::Sort`.
template <typename T, bool kIsDescending>
struct Order {
  using Element = T;
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

  static Key key_of(T element) {
    constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
    auto key = std::bit_cast<Key>(element);
    if constexpr (std::floating_point<T>) {
      constexpr auto kInfinity = std::bit_cast<Key>(std::numeric_limits<T>::infinity());
      const Key magnitude = key & ~kSign;
      const Key flips = static_cast<std::make_signed_t<Key>>(key) >> (8 * sizeof(Key) - 1);
      key = magnitude > kInfinity ? ~kSign : (magnitude ^ flips) - flips;
    }
    return kIsDescending ? ~(key ^ kSign) : key ^ kSign;
  }

  /// The earlier of two elements, or lane by lane of two vectors, where none is NaN.
  template <typename V>
  static V earlier(V a, V b) {
    if constexpr (kIsDescending) {
      return a > b ? a : b;
    } else {
      return a < b ? a : b;
    }
  }
};

}  // namespace frit::cpu
