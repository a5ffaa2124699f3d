#include "support/half.h"

#include <gtest/gtest.h>

#include <limits>

namespace frit {
namespace {

struct Format {
  const char* name;
  int fraction_bits;
  int bias;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);

  uint16_t infinity() const { return static_cast<uint16_t>((2 * bias + 1) << fraction_bits); }

  /// What IEEE 754 says non-negative `bits` mean, were there no infinity.
  double value_of(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    if (exponent == 0) return std::ldexp(fraction, 1 - bias - fraction_bits);
    return std::ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
  }
};

void PrintTo(const Format& format, std::ostream* stream) { *stream << format.name; }

constexpr uint16_t kSign = 0x8000;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Halves : public testing::TestWithParam<Format> {};

TEST_P(Halves, EveryFiniteValueWidensExactlyAndComesBack) {
  const Format& format = GetParam();
  for (uint16_t bits = 0; bits < format.infinity(); ++bits) {
    ASSERT_EQ(format.widen(bits), format.value_of(bits)) << bits;
    ASSERT_EQ(format.widen(bits | kSign), -format.value_of(bits)) << bits;
    ASSERT_EQ(format.narrow(format.widen(bits)), bits);
    ASSERT_EQ(format.narrow(format.widen(bits | kSign)), bits | kSign);
  }
}

TEST_P(Halves, EveryGapRoundsToNearestWithTiesToEven) {
  const Format& format = GetParam();
  for (int below = 0; below < format.infinity(); ++below) {
    const auto tie = static_cast<float>((format.value_of(below) + format.value_of(below + 1)) / 2);
    ASSERT_EQ(format.narrow(std::nextafter(tie, 0.0F)), below);
    ASSERT_EQ(format.narrow(tie), below + below % 2);
    ASSERT_EQ(format.narrow(std::nextafter(tie, kInfinity)), below + 1);
  }
}

TEST_P(Halves, InfinitiesAndNaNsStayWhatTheyAre) {
  const Format& format = GetParam();
  EXPECT_EQ(format.widen(format.infinity()), kInfinity);
  EXPECT_EQ(format.narrow(-kInfinity), format.infinity() | kSign);
  EXPECT_TRUE(std::isnan(format.widen(format.infinity() + 1)));
  // Dropping the low bits of the first, or rounding the second up, would lose the NaN.
  for (const uint32_t nan : {0x7f800001U, 0x7fffffffU, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(format.widen(format.narrow(std::bit_cast<float>(nan))))) << nan;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Both, Halves,
    testing::Values(Format{"float16", 10, 15, float16_to_float, float_to_float16},
                    Format{"bfloat16", 7, 127, bfloat16_to_float, float_to_bfloat16}));

}  // namespace
}  // namespace frit
