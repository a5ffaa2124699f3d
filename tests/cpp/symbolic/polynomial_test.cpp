#include "symbolic/polynomial.h"

#include <gmock/gmock.h>

#include "symbolic/formulas.h"

namespace frit::sym::polynomial_tests {
namespace {

using testing::FieldsAre;
using testing::Optional;
using testing::UnorderedElementsAre;

const Expr s0 = parameter_symbol(0);
const Expr s1 = parameter_symbol(1);
const Expr i0 = loop_symbol(0);
const Expr i1 = loop_symbol(1);

TEST(Polynomial, FactoringOutAnAtomLosesNothing) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    const Expr expr = Formulas(seed).polynomial(4);
    const auto [slope, rest] = factor_out(expr, Atom(parameter_symbol(0)));
    ASSERT_EQ(slope * s0 + rest, expr);
    ASSERT_FALSE(rest.contains(parameter_symbol(0))) << to_string(expr);
  }
}

TEST(Polynomial, IsALineOnlyInASymbolThatStandsAlone) {
  EXPECT_THAT(as_linear(s0 * i0 + 2 * i0 + i1, loop_symbol(0)), Optional(FieldsAre(s0 + 2, i1)));
  EXPECT_THAT(as_linear(s0, loop_symbol(0)), Optional(FieldsAre(0, s0)));
  EXPECT_FALSE(as_linear(i0 * i0, loop_symbol(0)));
  EXPECT_FALSE(as_linear(i0 + mod(i0, 2), loop_symbol(0)));
}

TEST(Polynomial, AnExactQuotientUndoesAProduct) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    Formulas formulas(seed);
    const Expr a = formulas.any(3).expr;
    const Expr b = formulas.polynomial(3);
    if (b == 0) continue;
    ASSERT_THAT(exact_quotient(a * b, b), Optional(a)) << to_string(b);
  }
}

TEST(Polynomial, ThereIsNoQuotientWhereSomethingWouldBeLeft) {
  EXPECT_FALSE(exact_quotient(s0 * s1 + 1, s0));
  EXPECT_FALSE(exact_quotient(6 * s0, 4));
  EXPECT_FALSE(exact_quotient(s0, s0 + 1));
  EXPECT_FALSE(exact_quotient(s0, 0));
}

TEST(Polynomial, TheKnownDivisorIsThatOfAllCoefficients) {
  EXPECT_EQ(known_divisor(12 * s0 - 18 * s0 * s1), 6);
  EXPECT_EQ(known_divisor(12 * s0 + 8), 4);
  EXPECT_EQ(known_divisor(-5), 5);
  EXPECT_EQ(known_divisor(0), 0);
}

TEST(Polynomial, SummandsGroupTermsByWhatLoopsChange) {
  EXPECT_THAT(
      summands(s0 * i0 + 2 * i0 + 3 * mod(i1, s1) + s1 + 5),
      UnorderedElementsAre(FieldsAre(i0, s0 + 2), FieldsAre(mod(i1, s1), 3), FieldsAre(1, s1 + 5)));
}

}  // namespace
}  // namespace frit::sym::polynomial_tests
