#include "symbolic/simplify.h"

#include <gtest/gtest.h>

#include "symbolic/points.h"

namespace frit::sym::simplify_tests {
namespace {

const Expr n = parameter_symbol(0);
const Expr i = loop_symbol(0);
const Expr j = loop_symbol(1);

TEST(Simplify, KeepsTheValueAtEveryPoint) {
  constexpr unsigned kSeeds = 1000;
  unsigned changed = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Nests nests(seed);
    const Scope scope = nests.scope();
    const Expr flat = nests.index(2);
    const Expr width = nests.extent();
    // Two strides: equal ones recombine, and others keep the quotient and the remainder apart.
    const Expr index = floor_div(flat, width) * (width + seed % 2) + mod(flat, width);
    const Expr simpler = simplify(index, scope);
    changed += simpler != index ? 1 : 0;
    const Expr error = over_points(simpler - index);
    for (const Point& point : points_in(scope)) {
      ASSERT_EQ(evaluate(error, point), 0) << to_string(index) << " became " << to_string(simpler);
    }
  }
  EXPECT_GT(changed, kSeeds / 2);
}

TEST(SimplifyTest, KeepsTheAnswerAtEveryPoint) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Nests nests(seed);
    const Scope scope = nests.scope();
    const Expr flat = nests.index(2);
    const Expr quotient = floor_div(flat, nests.extent());
    const Expr test = (seed % 2 == 0 ? quotient : -quotient) + nests.index(1);
    const Expr before = over_points(test);
    const Expr after = over_points(simplify_test(test));
    const Expr in_scope = over_points(simplify_test(test, scope));
    for (const Point& point : points_in(scope)) {
      ASSERT_EQ(evaluate(after, point) >= 0, evaluate(before, point) >= 0) << to_string(test);
      ASSERT_EQ(evaluate(in_scope, point) >= 0, evaluate(before, point) >= 0) << to_string(test);
    }
  }
}

TEST(SimplifyTest, RemovesADivision) {
  EXPECT_EQ(simplify_test(floor_div(i, 3) - 2), i - 6);
  EXPECT_EQ(simplify_test(1 - floor_div(i, 3)), 5 - i);
}

TEST(IsMultiple, SaysYesOnlyOfMultiples) {
  int found = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    Nests nests(seed);
    const Scope scope = nests.scope();
    const Expr index = nests.index(1);
    const Expr aligned = index - mod(index, nests.extent());
    if (!is_multiple(aligned, 2)) continue;
    ++found;
    const Expr value = over_points(aligned);
    for (const Point& point : points_in(scope)) {
      ASSERT_EQ(evaluate(value, point) % 2, 0) << to_string(aligned);
    }
  }
  EXPECT_GT(found, 100);
}

TEST(IsMultiple, SeesThroughRemaindersAndChoices) {
  EXPECT_TRUE(is_multiple(i + mod(-i, 16), 8));
  EXPECT_FALSE(is_multiple(i + mod(-i, 12), 8));
  EXPECT_TRUE(is_multiple(min(8 * i, 16 * n), 8));
  EXPECT_FALSE(is_multiple(min(8 * i, n), 8));
}

class Divide : public testing::Test {
 public:
  Scope with_inner_extent(const Expr& extent) {
    return Scope(assumptions_)
        .with_loop({loop_symbol(0), 0, 1000})
        .with_loop({loop_symbol(1), 0, extent});
  }

  static std::pair<Expr, Expr> parts(const Division& division) {
    return {division.quotient, division.remainder};
  }

 private:
  Assumptions assumptions_{{6, 1, 1}};
};

TEST_F(Divide, UndoesAFlatIndex) {
  EXPECT_EQ(parts(divide(i * n + j, n, with_inner_extent(n))), std::pair(i, j));
  EXPECT_EQ(parts(divide(i * n - 1 - j, n, with_inner_extent(n))), std::pair(i - 1, n - 1 - j));
}

TEST_F(Divide, TakesOutAFactorOfTheDivisor) {
  EXPECT_EQ(parts(divide(i * 4 + j, 12, with_inner_extent(4))),
            std::pair(floor_div(i, 3), mod(i, 3) * 4 + j));
}

TEST_F(Divide, LeavesWhatCrossesAPeriodUnlessAFactRulesThatOut) {
  const Scope scope = with_inner_extent(8);
  EXPECT_EQ(parts(divide(j, 4, scope)), std::pair(floor_div(j, 4), mod(j, 4)));
  EXPECT_EQ(parts(divide(j, 4, scope.with_fact(j - 4))), std::pair(Expr(1), j - 4));
}

TEST_F(Divide, JoinsTwoDivisions) {
  EXPECT_EQ(divide(floor_div(i, 3), 5, with_inner_extent(1)).quotient, floor_div(i, 15));
}

TEST_F(Divide, IsUndoneByRecombining) {
  const Scope scope = with_inner_extent(1);
  EXPECT_EQ(recombine(floor_div(i, n) * n + mod(i, n), scope), i);
  EXPECT_EQ(recombine(floor_div(i, 12) * 12 + mod(floor_div(i, 4), 3) * 4 + mod(i, 4), scope), i);
}

}  // namespace
}  // namespace frit::sym::simplify_tests
