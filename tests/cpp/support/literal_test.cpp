#include "support/literal.h"

#include <gtest/gtest.h>

namespace frit {
namespace {

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

TEST(Literal, HoldsTheBitsThatMemoryWould) {
  EXPECT_EQ(Literal::of(int64_t{-2}, DType::Int16).bits, 0xfffeU);
  EXPECT_EQ(Literal::of(1.0, DType::Float16).bits, 0x3c00U);
  EXPECT_EQ(Literal::of(int64_t{1}, DType::BFloat16).bits, 0x3f80U);
  EXPECT_EQ(Literal::of(true, DType::Float32).bits, 0x3f800000U);
  EXPECT_EQ(Literal::of(-2.0, DType::Float64).bits, 0xc000000000000000U);
}

TEST(Literal, IntegersWrapAndKeepTheirSignedness) {
  EXPECT_EQ(Literal::of(int64_t{200}, DType::Int8).number(), Number(int64_t{-56}));
  EXPECT_EQ(Literal::of(int64_t{-1}, DType::UInt8).number(), Number(int64_t{255}));
  EXPECT_EQ(Literal::of(INT64_MIN + 1, DType::Int64).number(), Number(INT64_MIN + 1));
}

TEST(Literal, AnythingButZeroIsTrue) {
  EXPECT_EQ(Literal::of(int64_t{256}, DType::Bool).bits, 1U);
  EXPECT_EQ(Literal::of(0.25, DType::Bool).bits, 1U);
  EXPECT_EQ(Literal::of(kNaN, DType::Bool).bits, 1U);
  EXPECT_EQ(Literal::of(-0.0, DType::Bool).bits, 0U);
}

TEST(Literal, AnIntegerRoundsOnceOnItsWayToFloat32) {
  // Through a double it would lose the last bit, become a tie, and round down.
  const int64_t above_a_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Literal::of(above_a_tie, DType::Float32).number(), Number(0x1p60 + 0x1p37));
}

TEST(Literal, AUInt64KeepsItsValueInACastThoughItsNumberWraps) {
  const Literal above_a_tie{DType::UInt64, (uint64_t{1} << 63) + (uint64_t{1} << 39) + 1};
  EXPECT_LT(above_a_tie.number(), Number(int64_t{0}));
  EXPECT_EQ(Literal::of(above_a_tie.number(), DType::UInt64), above_a_tie);
  EXPECT_EQ(above_a_tie.cast(DType::Float32).number(), Number(0x1p63 + 0x1p40));
  EXPECT_EQ(above_a_tie.cast(DType::Float64).number(), Number(0x1p63 + 0x1p39));
  EXPECT_EQ(to_string(above_a_tie), "9223372586610589697");
}

TEST(Literal, EqualityIsOfBitsAndDtype) {
  EXPECT_EQ(Literal::of(kNaN, DType::Float32), Literal::of(kNaN, DType::Float32));
  EXPECT_NE(Literal::of(0.0, DType::Float32), Literal::of(-0.0, DType::Float32));
  EXPECT_NE(Literal::of(0.0, DType::Float32), Literal::of(0.0, DType::Int32));
}

TEST(Literal, PrintsItsValue) {
  EXPECT_EQ(to_string(Literal::of(true, DType::Bool)), "true");
  EXPECT_EQ(to_string(Literal::of(int64_t{-3}, DType::Int8)), "-3");
  EXPECT_EQ(to_string(Literal::of(0.1, DType::BFloat16)), "0.10009765625");
}

TEST(TruncateTo, GivesTheLowestValueForWhatDoesNotFit) {
  EXPECT_EQ(truncate_to<int32_t>(-1.9), -1);
  EXPECT_EQ(truncate_to<int32_t>(0x1p31 - 0.5), INT32_MAX);
  EXPECT_EQ(truncate_to<int32_t>(0x1p31), INT32_MIN);
  EXPECT_EQ(truncate_to<int32_t>(-1e30F), INT32_MIN);
  EXPECT_EQ(truncate_to<int64_t>(0x1p63), INT64_MIN);
  EXPECT_EQ(truncate_to<int64_t>(kNaN), INT64_MIN);
}

TEST(TruncateTo, ReachesAllOfAnUnsignedRange) {
  EXPECT_EQ(truncate_to<uint32_t>(0x1p32 - 0.5), UINT32_MAX);
  EXPECT_EQ(truncate_to<uint64_t>(0x1p64 - 0x1p11), UINT64_MAX - 2047);
  EXPECT_EQ(truncate_to<uint64_t>(-1.5), UINT64_MAX);
  EXPECT_EQ(truncate_to<uint64_t>(0x1p64), uint64_t{1} << 63);
}

}  // namespace
}  // namespace frit
