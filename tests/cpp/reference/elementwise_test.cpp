#include "reference/elementwise.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "frit/error.h"
#include "reference/tensors.h"
#include "support/literal.h"

namespace frit::reference {
namespace {

using graph::Op;
using enum DType;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Literal compute(Op op, const std::vector<Literal>& operands, DType result_dtype) {
  std::vector<Array> arrays;
  for (const Literal& operand : operands) {
    const Array& array = arrays.emplace_back(Layout::row_major(operand.dtype, {}));
    std::memcpy(array.data(), &operand.bits, size_of(operand.dtype));
  }
  std::vector<ArrayView> views;
  views.reserve(arrays.size());
  for (const Array& array : arrays) views.push_back(array.view());
  const Array result(Layout::row_major(result_dtype, {}));
  compute_elementwise(op, views, result, "test");
  Literal value{result_dtype};
  std::memcpy(&value.bits, result.data(), size_of(result_dtype));
  return value;
}

template <typename T>
Number compute(Op op, DType dtype, const std::vector<T>& operands) {
  std::vector<Literal> literals;
  literals.reserve(operands.size());
  for (const T operand : operands) literals.push_back(Literal::of(operand, dtype));
  return compute(op, literals, graph::is_comparison(op) ? Bool : dtype).number();
}

int64_t integer(Op op, DType dtype, const std::vector<int64_t>& operands) {
  return std::get<int64_t>(compute(op, dtype, operands));
}

double real(Op op, const std::vector<double>& operands, DType dtype = Float32) {
  return std::get<double>(compute(op, dtype, operands));
}

bool truth(Op op, DType dtype, const std::vector<double>& operands) {
  return std::get<bool>(compute(op, dtype, operands));
}

Number cast(const Number& value, DType from, DType to) {
  return compute(Op::Cast, {Literal::of(value, from)}, to).number();
}

TEST(ReferenceIntegers, Wrap) {
  EXPECT_EQ(integer(Op::Add, Int64, {INT64_MAX, 1}), INT64_MIN);
  EXPECT_EQ(integer(Op::Sub, UInt8, {3, 5}), 254);
  EXPECT_EQ(integer(Op::Mul, Int16, {300, 300}), 24464);
  EXPECT_EQ(integer(Op::Neg, Int32, {INT32_MIN}), INT32_MIN);
  EXPECT_EQ(integer(Op::Abs, Int8, {-128}), -128);
  EXPECT_EQ(integer(Op::Abs, Int8, {-127}), 127);
  EXPECT_EQ(integer(Op::Abs, UInt8, {200}), 200);
}

TEST(ReferenceIntegers, DivideTowardsZero) {
  EXPECT_EQ(integer(Op::Div, Int32, {-7, 2}), -3);
  EXPECT_EQ(integer(Op::Rem, Int32, {-7, 2}), -1);
  EXPECT_EQ(integer(Op::Rem, Int32, {7, -2}), 1);
  EXPECT_EQ(integer(Op::Div, UInt8, {254, 255}), 0);
  EXPECT_EQ(integer(Op::Div, Int64, {INT64_MIN, -1}), INT64_MIN);
  EXPECT_EQ(integer(Op::Rem, Int64, {INT64_MIN, -1}), 0);
}

TEST(ReferenceIntegers, RefuseToDivideByZero) {
  for (const Op op : {Op::Div, Op::Rem}) {
    EXPECT_THAT([&] { integer(op, Int8, {5, 0}); },
                testing::ThrowsMessage<Error>("test: integer division by zero: 5 / 0"));
  }
}

TEST(ReferenceIntegers, HaveNegativePowersOnlyOfOneAndMinusOne) {
  EXPECT_EQ(integer(Op::Pow, Int32, {-3, 5}), -243);
  EXPECT_EQ(integer(Op::Pow, UInt8, {3, 6}), 729 - 512);
  EXPECT_EQ(integer(Op::Pow, Int32, {0, 0}), 1);
  EXPECT_EQ(integer(Op::Pow, Int32, {0, -1}), 0);
  EXPECT_EQ(integer(Op::Pow, Int32, {2, -1}), 0);
  EXPECT_EQ(integer(Op::Pow, Int32, {1, -4}), 1);
  EXPECT_EQ(integer(Op::Pow, Int32, {-1, -3}), -1);
  EXPECT_EQ(integer(Op::Pow, Int64, {-1, INT64_MIN}), 1);
}

TEST(ReferenceIntegers, ShiftEveryBitOutWhenTheCountIsOutOfRange) {
  EXPECT_EQ(integer(Op::ShiftLeft, Int8, {1, 7}), -128);
  EXPECT_EQ(integer(Op::ShiftLeft, Int64, {1, 64}), 0);
  EXPECT_EQ(integer(Op::ShiftLeft, Int32, {1, -1}), 0);
  EXPECT_EQ(integer(Op::ShiftRight, Int16, {-9, 1}), -5);
  EXPECT_EQ(integer(Op::ShiftRight, Int16, {-9, 16}), -1);
  EXPECT_EQ(integer(Op::ShiftRight, Int16, {9, -2}), 0);
  EXPECT_EQ(integer(Op::ShiftRight, UInt8, {255, 7}), 1);
  EXPECT_EQ(integer(Op::ShiftRight, UInt8, {255, 8}), 0);
}

TEST(ReferenceIntegers, TakeTheGcdOfMagnitudes) {
  EXPECT_EQ(integer(Op::Gcd, Int32, {-12, 18}), 6);
  EXPECT_EQ(integer(Op::Gcd, Int32, {0, -5}), 5);
  EXPECT_EQ(integer(Op::Gcd, Int64, {INT64_MIN, 24}), 8);
  EXPECT_EQ(integer(Op::Gcd, Int8, {-128, 0}), -128);
}

TEST(ReferenceIntegers, AreOrderedByTheirSignedness) {
  EXPECT_EQ(integer(Op::Min, Int8, {-1, 1}), -1);
  EXPECT_EQ(integer(Op::Max, UInt8, {255, 1}), 255);
  EXPECT_TRUE(truth(Op::Lt, Int8, {-1, 1}));
  EXPECT_FALSE(truth(Op::Le, UInt8, {255, 1}));
}

TEST(ReferenceBits, AreBitwiseOnIntegersAndLogicalOnBools) {
  EXPECT_EQ(integer(Op::And, Int16, {12, 10}), 8);
  EXPECT_EQ(integer(Op::Or, Int16, {12, 10}), 14);
  EXPECT_EQ(integer(Op::Xor, Int16, {12, 10}), 6);
  EXPECT_EQ(integer(Op::Not, UInt8, {1}), 254);
  EXPECT_FALSE(truth(Op::Not, Bool, {1}));
  EXPECT_FALSE(truth(Op::And, Bool, {1, 0}));
  EXPECT_TRUE(truth(Op::Or, Bool, {1, 0}));
  EXPECT_FALSE(truth(Op::Xor, Bool, {1, 1}));
  EXPECT_TRUE(truth(Op::Lt, Bool, {0, 1}));
}

TEST(ReferenceFloats, RoundToTheirOwnDtype) {
  EXPECT_EQ(real(Op::Add, {0x1p24, 1}), 0x1p24);
  EXPECT_EQ(real(Op::Add, {0x1p24, 1}, Float64), 0x1p24 + 1);
  EXPECT_EQ(real(Op::Sub, {1, 0.25}), 0.75);
  EXPECT_EQ(real(Op::Mul, {0x1p-126, 0x1p-23}), 0x1p-149);
  EXPECT_EQ(real(Op::Div, {1, 3}), 0x1.555556p-2);
  EXPECT_EQ(real(Op::Div, {1, -0.0}), -kInfinity);
  EXPECT_EQ(real(Op::Sqrt, {2}), 0x1.6a09e6p0);
  EXPECT_EQ(real(Op::NextAfter, {1, 0}), 1 - 0x1p-24);
  EXPECT_EQ(real(Op::Rem, {-7.5, 2}), -1.5);
}

TEST(ReferenceFloats, RoundToIntegersInFourWays) {
  EXPECT_EQ(real(Op::Floor, {-1.5}), -2);
  EXPECT_EQ(real(Op::Ceil, {1.25}), 2);
  EXPECT_EQ(real(Op::Trunc, {-1.75}), -1);
  EXPECT_EQ(real(Op::Round, {2.5}), 2);
  EXPECT_EQ(real(Op::Round, {3.5}), 4);
}

TEST(ReferenceFloats, KeepTheSignOfZero) {
  EXPECT_TRUE(std::signbit(real(Op::Neg, {0.0})));
  EXPECT_TRUE(std::signbit(real(Op::Round, {-0.25})));
  EXPECT_FALSE(std::signbit(real(Op::Abs, {-0.0})));
}

TEST(ReferenceFloats, MinAndMaxPreferNaNAndThenTheFirstOperand) {
  EXPECT_EQ(real(Op::Min, {2, 1}), 1);
  EXPECT_EQ(real(Op::Max, {1, 2}), 2);
  for (const Op op : {Op::Min, Op::Max}) {
    EXPECT_TRUE(std::isnan(real(op, {kNaN, 1})));
    EXPECT_TRUE(std::isnan(real(op, {1, kNaN})));
    EXPECT_TRUE(std::signbit(real(op, {-0.0, 0.0})));
    EXPECT_FALSE(std::signbit(real(op, {0.0, -0.0})));
  }
}

TEST(ReferenceFloats, NaNIsOnlyEverUnequal) {
  for (const Op op : {Op::Eq, Op::Ne, Op::Lt, Op::Le}) {
    EXPECT_EQ(truth(op, Float32, {kNaN, kNaN}), op == Op::Ne);
  }
  EXPECT_TRUE(truth(Op::Eq, Float64, {-0.0, 0.0}));
}

TEST(ReferenceFloats, ApproximateFunctionsMatchValuesFromArbitraryPrecision) {
  struct Row {
    Op op;
    std::vector<double> operands;
    double expected;
  };
  // From mpmath, at 40 digits.
  const std::vector<Row> rows = {
      {Op::Exp, {0.75}, 2.117000016612675},         {Op::Exp2, {0.75}, 1.681792830507429},
      {Op::Expm1, {0.75}, 1.1170000166126746},      {Op::Log, {0.75}, -0.2876820724517809},
      {Op::Log2, {0.75}, -0.4150374992788438},      {Op::Log10, {0.75}, -0.12493873660829995},
      {Op::Log1p, {0.75}, 0.5596157879354227},      {Op::Sin, {0.75}, 0.6816387600233341},
      {Op::Cos, {0.75}, 0.7316888688738209},        {Op::Tan, {0.75}, 0.9315964599440725},
      {Op::Asin, {0.75}, 0.848062078981481},        {Op::Acos, {0.75}, 0.7227342478134157},
      {Op::Atan, {0.75}, 0.6435011087932844},       {Op::Sinh, {0.75}, 0.82231673193583},
      {Op::Cosh, {0.75}, 1.2946832846768448},       {Op::Tanh, {0.75}, 0.6351489523872873},
      {Op::Asinh, {1.75}, 1.3258977669011374},      {Op::Acosh, {1.75}, 1.158810360429947},
      {Op::Atanh, {0.75}, 0.9729550745276566},      {Op::Erf, {0.75}, 0.7111556336535151},
      {Op::Erfc, {0.75}, 0.28884436634648486},      {Op::Lgamma, {0.75}, 0.20328095143129538},
      {Op::Atan2, {0.75, -2.0}, 2.782821983319221}, {Op::Pow, {0.75, 2.5}, 0.48713928962874675},
  };
  for (const auto& [op, operands, expected] : rows) {
    EXPECT_DOUBLE_EQ(real(op, operands, Float64), expected) << to_string(op);
    EXPECT_EQ(real(op, operands, Float32), static_cast<float>(expected)) << to_string(op);
  }
}

TEST(ReferenceCasts, TruncateFloatsThroughInt32) {
  EXPECT_EQ(cast(-2.9, Float32, Int16), Number(int64_t{-2}));
  EXPECT_EQ(cast(300.5, Float16, UInt8), Number(int64_t{44}));
  EXPECT_EQ(cast(0x1p31, Float32, Int32), Number(int64_t{INT32_MIN}));
  EXPECT_EQ(cast(0x1p31 + 1, Float64, Int8), Number(int64_t{0}));
  EXPECT_EQ(cast(0x1p31, Float32, Int64), Number(int64_t{1} << 31));
  EXPECT_EQ(cast(kNaN, Float64, Int64), Number(INT64_MIN));
}

TEST(ReferenceCasts, ReachAHalfThroughFloat32) {
  // Just above a tie between two halves, by less than a float32 can hold.
  EXPECT_EQ(cast(1 + 0x1p-11 + 0x1p-40, Float64, Float16), Number(1.0));
  EXPECT_EQ(cast(1 + 0x1p-11 + 0x1p-20, Float64, Float16), Number(1 + 0x1p-10));
  EXPECT_EQ(cast(1e6, BFloat16, Float16), Number(kInfinity));
}

TEST(ReferenceCasts, AgreeWithLiteralsBetweenAllDtypes) {
  const std::vector<Number> numbers = {0.0,  -0.0, 0.5,        -1.5,     255.0,
                                       1e10, 1e19, -kInfinity, INT64_MAX};
  for (const DType from : kAllDTypes) {
    for (const DType to : kAllDTypes) {
      if (!graph::accepts(Op::Cast, from) || !graph::accepts(Op::Cast, to)) continue;
      for (const Number& number : numbers) {
        const Literal source = Literal::of(number, from);
        EXPECT_EQ(compute(Op::Cast, {source}, to), source.cast(to))
            << to_string(source) << " from " << to_string(from) << " to " << to_string(to);
      }
    }
  }
}

TEST(ReferenceCasts, ABitcastKeepsTheBits) {
  EXPECT_EQ(compute(Op::Bitcast, {Literal::of(1.0, Float32)}, Int32), (Literal{Int32, 0x3f800000}));
}

TEST(ReferenceWhere, ChoosesElementByElement) {
  const Array condition = array_of<uint8_t>(Bool, {3}, {1, 0, 1});
  const Array a = array_of<uint16_t>(BFloat16, {3}, {1, 2, 0x7f81});
  const Array b = array_of<uint16_t>(BFloat16, {}, {9});
  const Array result(a.layout());
  compute_elementwise(Op::Where, std::vector{condition.view(), a.view(), b.view()}, result, "");
  EXPECT_THAT(elements_of<uint16_t>(result), testing::ElementsAre(1, 9, 0x7f81));
}

}  // namespace
}  // namespace frit::reference
