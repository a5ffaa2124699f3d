#include "support/float8.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace frit {
namespace {

constexpr Float8Format kE4M3 = Float8Format::of(DType::Float8E4M3FN);
constexpr Float8Format kE5M2 = Float8Format::of(DType::Float8E5M2);

TEST(Float8, DecodesTheLimitsOfEachFormat) {
  EXPECT_EQ(kE4M3.decode(0x01), 0x1p-9F);
  EXPECT_EQ(kE4M3.decode(0x08), 0x1p-6F);
  EXPECT_EQ(kE4M3.decode(0x38), 1);
  EXPECT_EQ(kE4M3.decode(0xfe), -448);
  EXPECT_TRUE(std::isnan(kE4M3.decode(0x7f)));

  EXPECT_EQ(kE5M2.decode(0x01), 0x1p-16F);
  EXPECT_EQ(kE5M2.decode(0x04), 0x1p-14F);
  EXPECT_EQ(kE5M2.decode(0x3c), 1);
  EXPECT_EQ(kE5M2.decode(0x7b), 57344);
  EXPECT_EQ(kE5M2.decode(0xfc), -HUGE_VALF);
  for (const uint8_t code : {0x7d, 0x7e, 0xff}) EXPECT_TRUE(std::isnan(kE5M2.decode(code)));
}

TEST(Float8, EncodesEveryNumberAsItsOwnCode) {
  for (const Float8Format format : {kE4M3, kE5M2}) {
    for (int code = 0; code <= 0xff; ++code) {
      const float value = format.decode(code);
      EXPECT_EQ(format.encode(value), std::isnan(value) ? code | Float8Format::kNanCode : code);
    }
  }
}

TEST(Float8, RoundsToNearestAndTiesToEven) {
  for (const Float8Format format : {kE4M3, kE5M2}) {
    for (int code = 0; code < format.largest_code; ++code) {
      const float tie = std::midpoint(format.decode(code), format.decode(code + 1));
      EXPECT_EQ(format.encode(std::nextafter(tie, 0.0F)), code);
      EXPECT_EQ(format.encode(tie), code + code % 2);
      EXPECT_EQ(format.encode(-std::nextafter(tie, HUGE_VALF)),
                (code + 1) | Float8Format::kSignBit);
    }
    EXPECT_EQ(format.encode(-0x1p-149F), Float8Format::kSignBit);
  }
}

TEST(Float8, OverflowsToInfinityOnlyIfItHasOne) {
  for (const float value : {465.0F, 3e38F, HUGE_VALF}) EXPECT_EQ(kE4M3.encode(-value), 0xfe);
  EXPECT_EQ(kE5M2.encode(61439), 0x7b);
  for (const float value : {61440.0F, 3e38F}) EXPECT_EQ(kE5M2.encode(value), 0x7c);
}

}  // namespace
}  // namespace frit
