#include "symbolic/expr.h"

#include <gmock/gmock.h>

#include "frit/error.h"
#include "symbolic/formulas.h"
#include "symbolic/rewrite.h"

namespace frit::sym::expr_tests {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const Expr s0 = parameter_symbol(0);
const Expr s1 = parameter_symbol(1);
const Expr i0 = loop_symbol(0);

TEST(Expr, FoldingNeverChangesAValue) {
  for (unsigned seed = 0; seed < 5000; ++seed) {
    Formulas formulas(seed);
    const auto [expr, value] = formulas.any(4);
    ASSERT_EQ(evaluate(expr, formulas.parameters()), value) << to_string(expr);
  }
}

TEST(Expr, TheLawsOfARingHoldInForm) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    Formulas formulas(seed);
    const Expr a = formulas.any(2).expr;
    const Expr b = formulas.any(2).expr;
    const Expr c = formulas.any(2).expr;
    ASSERT_EQ((a + b) + c, a + (c + b));
    ASSERT_EQ((a * b) * c, a * (c * b));
    ASSERT_EQ((a + b) * c, c * b + a * c);
    ASSERT_EQ(((a + b) * c).hash(), (c * b + a * c).hash());
    ASSERT_EQ(a + b - a, b);
    ASSERT_EQ(min(a, b), min(b, a));
  }
}

TEST(Expr, DivisionRoundsDownAndModHasTheSignOfTheDivisor) {
  EXPECT_EQ(floor_div(-7, 2), -4);
  EXPECT_EQ(ceil_div(-7, 2), -3);
  EXPECT_EQ(ceil_div(7, 2), 4);
  EXPECT_EQ(mod(-7, 2), 1);
  EXPECT_EQ(mod(7, -2), -1);
}

TEST(Expr, WholeMultiplesLeaveADivision) {
  EXPECT_EQ(floor_div(8 * s0 + 5, 4), 2 * s0 + 1);
  EXPECT_EQ(floor_div(8 * s0 + s1, 4), 2 * s0 + floor_div(s1, 4));
  EXPECT_EQ(mod(8 * s0 + s1 + 4, 4), mod(s1, 4));
  EXPECT_EQ(mod(s0, 1), 0);
}

TEST(Expr, AChoiceWithAKnownOutcomeFolds) {
  EXPECT_EQ(min(s0 + 1, s0 - 1), s0 - 1);
  EXPECT_EQ(max(s0 + 1, s0 - 1), s0 + 1);
  EXPECT_EQ(if_negative(0, s0, s1), s1);
  EXPECT_EQ(if_negative(s0, s1, s1), s1);
  EXPECT_EQ(stretch(1, s0), s0);
  EXPECT_EQ(stretch(stretch(s0, s1), s1), stretch(s0, s1));
}

TEST(Expr, FindsSymbolsInsideAtoms) {
  const Expr expr = s0 * mod(i0 + 1, 3);
  EXPECT_TRUE(expr.varies());
  EXPECT_TRUE(expr.contains(loop_symbol(0)));
  EXPECT_FALSE(expr.contains(loop_symbol(1)));
  EXPECT_FALSE(expr.contains(parameter_symbol(1)));
  EXPECT_FALSE(max(s0, s1).varies());
}

TEST(Expr, OverflowAndDivisionByZeroAreErrors) {
  const auto overflows = ThrowsMessage<Error>(HasSubstr("overflows 64 bits"));
  EXPECT_THAT([] { return Expr(INT64_MAX) + 1; }, overflows);
  EXPECT_THAT([] { return s0 * INT64_MAX * 2; }, overflows);
  EXPECT_THAT([] { return floor_div(INT64_MIN, -1); }, overflows);
  EXPECT_THAT([] { return mod(s0, 0); }, ThrowsMessage<Error>(HasSubstr("by zero: s0 / 0")));
}

TEST(Expr, PrintsAsAFormula) {
  EXPECT_EQ(to_string(Expr()), "0");
  EXPECT_EQ(to_string(3 * s0 * i0 - s1 - 2), "3*s0*i0 - s1 - 2");
  EXPECT_EQ(to_string(floor_div(i0 + 1, s0)), "((i0 + 1) / s0)");
  EXPECT_EQ(to_string(if_negative(s0, 1, mod(s1, 4))), "(s0 < 0 ? 1 : (s1 % 4))");
}

}  // namespace
}  // namespace frit::sym::expr_tests
