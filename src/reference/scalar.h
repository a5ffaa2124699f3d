#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "support/half.h"
#include "support/literal.h"

// The rules of graph/op.h for one element, wherever C++ has another rule or none.

namespace frit::reference {

enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};

template <typename To, typename From>
To cast(From x) {
  if constexpr (std::same_as<From, Float16>) {
    return cast<To>(float16_to_float(static_cast<uint16_t>(x)));
  } else if constexpr (std::same_as<From, BFloat16>) {
    return cast<To>(bfloat16_to_float(static_cast<uint16_t>(x)));
  } else if constexpr (std::same_as<To, Float16>) {
    return Float16{float_to_float16(cast<float>(x))};
  } else if constexpr (std::same_as<To, BFloat16>) {
    return BFloat16{float_to_bfloat16(cast<float>(x))};
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    return static_cast<To>(truncate_to<std::common_type_t<To, int32_t>>(x));
  } else {
    return static_cast<To>(x);
  }
}

/// Unsigned arithmetic wraps, and its low bits are right for every narrower type.
template <std::integral T>
uint64_t wrapping(T x) {
  return static_cast<uint64_t>(x);
}

template <std::integral T>
uint64_t magnitude(T x) {
  return int64_t{x} < 0 ? -wrapping(x) : wrapping(x);
}

/// `b` is not zero.
template <std::integral T>
T quotient(T a, T b) {
  return static_cast<T>(int64_t{b} == -1 ? -wrapping(a) : wrapping(a / b));
}

/// `b` is not zero.
template <std::integral T>
T remainder(T a, T b) {
  return static_cast<T>(int64_t{b} == -1 ? 0 : a % b);
}

template <std::integral T>
T power(T base, T exponent) {
  if (int64_t{exponent} < 0 && magnitude(base) != 1) return 0;
  uint64_t result = 1;
  uint64_t square = wrapping(base);
  for (uint64_t bits = magnitude(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result *= square;
    square *= square;
  }
  return static_cast<T>(result);
}

template <std::integral T>
bool shifts_everything_out(T count) {
  return wrapping(count) >= 8 * sizeof(T);
}

template <std::integral T>
T shift_left(T x, T count) {
  return static_cast<T>(shifts_everything_out(count) ? 0 : wrapping(x) << count);
}

template <std::integral T>
T shift_right(T x, T count) {
  return static_cast<T>(int64_t{x} >> (shifts_everything_out(count) ? 63 : count));
}

template <std::floating_point T>
T minimum(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

template <std::floating_point T>
T maximum(T a, T b) {
  return b > a || std::isnan(b) ? b : a;
}

}  // namespace frit::reference
