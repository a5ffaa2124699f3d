#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "frit/dtype.h"

namespace frit {

/// One of the 8-bit floats. Codes are given without the sign bit.
struct Float8Format {
  static constexpr uint8_t kNanCode = 0x7f;
  static constexpr uint8_t kSignBit = 0x80;

  int fraction_bits;
  int bias;
  uint8_t largest_code;
  /// Its code follows the largest finite one.
  bool has_infinity;

  static constexpr Float8Format of(DType dtype) {
    return dtype == DType::Float8E4M3FN
               ? Float8Format{.fraction_bits = 3, .bias = 7, .largest_code = 0x7e}
               : Float8Format{
                     .fraction_bits = 2, .bias = 15, .largest_code = 0x7b, .has_infinity = true};
  }

  /// What a magnitude beyond the range becomes, as in PyTorch: an infinity, or else the largest.
  constexpr uint8_t overflow_code() const { return largest_code + (has_infinity ? 1 : 0); }

  float decode(uint8_t bits) const {
    const int code = bits & kNanCode;
    const int exponent = std::max(code >> fraction_bits, 1);
    const int significand = code - ((exponent - 1) << fraction_bits);
    float magnitude = std::ldexp(static_cast<float>(significand), exponent - bias - fraction_bits);
    if (code > largest_code) {
      magnitude = code == overflow_code() ? std::numeric_limits<float>::infinity()
                                          : std::numeric_limits<float>::quiet_NaN();
    }
    return (bits & kSignBit) != 0 ? -magnitude : magnitude;
  }

  /// Rounds to nearest, and ties to even.
  uint8_t encode(float value) const {
    const uint8_t sign = std::signbit(value) ? kSignBit : 0;
    if (!std::isfinite(value)) return sign | (std::isnan(value) ? kNanCode : overflow_code());
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const float significand =
        std::nearbyint(std::ldexp(std::fabs(value), fraction_bits - exponent));
    const int code = ((exponent + bias - 1) << fraction_bits) + static_cast<int>(significand);
    return sign | static_cast<uint8_t>(std::min<int>(code, overflow_code()));
  }
};

}  // namespace frit
