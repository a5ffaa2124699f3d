#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

// Conversions between float and the bits of the 16-bit floats. Narrowing rounds to nearest, ties
// to even, and keeps subnormals; a NaN stays a NaN, with no promise about its payload.

namespace frit {

inline float bfloat16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bfloat16(float value) {
  if (std::isnan(value)) return 0x7fc0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

inline float float16_to_float(uint16_t bits) {
  const uint32_t exponent = (bits >> 10) & 0x1f;
  const uint32_t fraction = bits & 0x3ff;
  const uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  const float magnitude = exponent == 0
                              ? static_cast<float>(fraction) * 0x1p-24F
                              : std::bit_cast<float>((wide_exponent << 23) | (fraction << 13));
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

inline uint16_t float_to_float16(float value) {
  const float magnitude = std::fabs(value);
  uint32_t result = 0;
  if (std::isnan(value)) {
    result = 0x7e00;
  } else if (magnitude >= 65520.0F) {
    result = 0x7c00;
  } else if (magnitude < 0x1p-14F) {
    result = static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    const uint32_t bits = std::bit_cast<uint32_t>(magnitude) - (uint32_t{127 - 15} << 23);
    result = (bits + 0xfff + ((bits >> 13) & 1)) >> 13;
  }
  return static_cast<uint16_t>(result | (std::signbit(value) ? 0x8000 : 0));
}

}  // namespace frit
