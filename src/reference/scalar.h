#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "support/fail.h"
#include "support/half.h"
#include "support/literal.h"
#include "support/philox.h"

// The rules of graph/op.h for one element, wherever C++ has another rule or none.

namespace frit::reference {

enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};
/// Either format, since they are only moved.
enum class Float8 : uint8_t {};

/// What a sum or a product of many `T` is computed in, before it is rounded once.
template <typename T>
using Accumulator = std::conditional_t<std::same_as<T, float>, double,
                                       std::conditional_t<std::same_as<T, double>, long double, T>>;

/// Calls `visit` with a value of the C++ type that holds `dtype`, which is real.
template <typename Visit>
void with_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::Bool: return visit(bool{});
    case DType::UInt8: return visit(uint8_t{});
    case DType::Int8: return visit(int8_t{});
    case DType::UInt16: return visit(uint16_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::UInt32: return visit(uint32_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::UInt64: return visit(uint64_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::Float8E4M3FN:
    case DType::Float8E5M2: return visit(Float8{});
    case DType::Float16: return visit(Float16{});
    case DType::BFloat16: return visit(BFloat16{});
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    case DType::Complex64:
    case DType::Complex128: break;
  }
  unreachable();
}

template <typename To, typename From>
To cast(From x) {
  if constexpr (std::same_as<From, Float8> || std::same_as<To, Float8>) {
    unreachable();
  } else if constexpr (std::same_as<From, Float16>) {
    return cast<To>(float16_to_float(static_cast<uint16_t>(x)));
  } else if constexpr (std::same_as<From, BFloat16>) {
    return cast<To>(bfloat16_to_float(static_cast<uint16_t>(x)));
  } else if constexpr (std::same_as<To, Float16>) {
    return Float16{float_to_float16(cast<float>(x))};
  } else if constexpr (std::same_as<To, BFloat16>) {
    return BFloat16{float_to_bfloat16(cast<float>(x))};
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    return truncate_to<To>(x);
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
bool is_negative(T x) {
  return std::cmp_less(x, 0);
}

template <std::integral T>
uint64_t magnitude(T x) {
  return is_negative(x) ? -wrapping(x) : wrapping(x);
}

/// `b` is not zero.
template <std::integral T>
T quotient(T a, T b) {
  return static_cast<T>(std::cmp_equal(b, -1) ? -wrapping(a) : wrapping(a / b));
}

/// `b` is not zero.
template <std::integral T>
T remainder(T a, T b) {
  return static_cast<T>(std::cmp_equal(b, -1) ? 0 : a % b);
}

template <std::integral T>
T power(T base, T exponent) {
  if (is_negative(exponent) && magnitude(base) != 1) return 0;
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
  if (shifts_everything_out(count)) return static_cast<T>(is_negative(x) ? -1 : 0);
  return static_cast<T>(x >> count);
}

inline uint64_t philox_bits(uint64_t counter, uint64_t stream, uint64_t seed) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array words = {low(counter), high(counter), low(stream), high(stream)};
  std::array key = {low(seed), high(seed)};
  for (int round = 0; round < philox::kRounds; ++round) {
    const uint64_t first = uint64_t{philox::kMultipliers[0]} * words[0];
    const uint64_t second = uint64_t{philox::kMultipliers[1]} * words[2];
    words = {high(second) ^ words[1] ^ key[0], low(second), high(first) ^ words[3] ^ key[1],
             low(first)};
    key = {key[0] + philox::kKeySteps[0], key[1] + philox::kKeySteps[1]};
  }
  return uint64_t{words[1]} << 32 | words[0];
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
