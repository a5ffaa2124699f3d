#include "symbolic/assumptions.h"

#include <gtest/gtest.h>

#include "symbolic/points.h"

namespace frit::sym::assumptions_tests {
namespace {

const Expr s0 = parameter_symbol(0);
const Expr s1 = parameter_symbol(1);
const Expr s2 = parameter_symbol(2);
/// The first derived parameters.
const Expr s3 = parameter_symbol(3);
const Expr s4 = parameter_symbol(4);

bool admits(const Assumptions& assumptions, std::vector<int64_t> call) {
  return assumptions.guards().admit(call);
}

TEST(Assumptions, AResolvedExpressionKeepsItsValueWhereverTheGuardsHold) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Formulas formulas(seed);
    const std::vector<int64_t> example(formulas.parameters().begin(), formulas.parameters().end());
    Assumptions assumptions(example);
    const Expr expr = formulas.any(3).expr;
    const Expr resolved = assumptions.resolve(expr);
    ASSERT_TRUE(admits(assumptions, example)) << to_string(expr);
    for (const std::vector<int64_t>& call : admitted_calls(assumptions.guards(), -3, 4)) {
      ASSERT_EQ(evaluate(resolved, call), evaluate(expr, call))
          << to_string(expr) << " became " << to_string(resolved);
    }
  }
}

TEST(Assumptions, HoldsGuardsOnlyAYes) {
  Assumptions assumptions({4, 4, 4});
  EXPECT_TRUE(assumptions.holds(s0 - 2));
  EXPECT_FALSE(assumptions.holds(s1 - 5));
  EXPECT_TRUE(admits(assumptions, {2, 9, 0}));
  EXPECT_FALSE(admits(assumptions, {1, 4, 4}));
}

TEST(Assumptions, DecideGuardsANoToo) {
  Assumptions assumptions({4, 4, 4});
  EXPECT_FALSE(assumptions.decide(s1 - 5));
  EXPECT_TRUE(admits(assumptions, {0, 4, 0}));
  EXPECT_FALSE(admits(assumptions, {4, 5, 4}));
}

TEST(Assumptions, UnifyingSolvesForTheSymbolThatStaysPositive) {
  Assumptions assumptions({7, 5, 1});
  assumptions.unify(s0 - 2, s1);
  EXPECT_EQ(assumptions.resolve(s0), s1 + 2);
  EXPECT_FALSE(admits(assumptions, {7, 6, 1}));
}

TEST(Assumptions, AnExactDivisionBecomesAProduct) {
  Assumptions assumptions({256, 1, 1});
  EXPECT_EQ(assumptions.resolve(floor_div(s0, 128)), s3);
  EXPECT_EQ(assumptions.resolve(s0), 128 * s3);
  EXPECT_TRUE(admits(assumptions, {640, 1, 1}));
  EXPECT_FALSE(admits(assumptions, {200, 1, 1}));
}

TEST(Assumptions, ATieGoesToTheOperandThatVaries) {
  Assumptions assumptions({8, 1, 1});
  EXPECT_EQ(assumptions.resolve(min(s0, 8)), s0);
}

TEST(Assumptions, RunningSumsShortenToOneTermEach) {
  Assumptions assumptions({2, 3, 1});
  const Expr second_end = assumptions.shorten_sum(4 * s0, 4 * s1 - 1);
  const Expr third_end = assumptions.shorten_sum(second_end, 2 * s2);
  EXPECT_EQ(second_end, 4 * s3 - 1);
  EXPECT_EQ(third_end, 2 * s4 - 1);
  const Expr total = 4 * s0 + 4 * s1 - 1 + 2 * s2;
  EXPECT_EQ(assumptions.resolve(total), third_end);

  const auto calls = admitted_calls(assumptions.guards(), 0, 3);
  EXPECT_EQ(calls.size(), 4 * 4 * 4);
  for (const auto& call : calls) ASSERT_EQ(evaluate(third_end, call), evaluate(total, call));
}

TEST(Assumptions, FreezingKeepsEverySymbolButStillGuards) {
  Assumptions assumptions({8, 8, 4});
  assumptions.freeze();
  assumptions.unify(s0, s1);
  EXPECT_EQ(assumptions.shorten_sum(s0, s2), s0 + s2);
  EXPECT_EQ(assumptions.resolve(s0 - s1 + floor_div(s2, 2)), s0 - s1 + floor_div(s2, 2));
  EXPECT_FALSE(admits(assumptions, {8, 9, 4}));
}

TEST(Assumptions, AGuardThatOverflowsAdmitsNothing) {
  Assumptions assumptions({2, 2, 2});
  EXPECT_TRUE(assumptions.holds(s0 * s1));
  EXPECT_FALSE(admits(assumptions, {int64_t{1} << 32, int64_t{1} << 32, 2}));
}

}  // namespace
}  // namespace frit::sym::assumptions_tests
