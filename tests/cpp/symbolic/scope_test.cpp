#include "symbolic/scope.h"

#include <gtest/gtest.h>

#include "symbolic/points.h"

namespace frit::sym::scope_tests {
namespace {

const Expr rows = parameter_symbol(0);
const Expr columns = parameter_symbol(1);
const Expr i = loop_symbol(0);
const Expr j = loop_symbol(1);

TEST(Scope, WhatItDecidesIsSoAtEveryPoint) {
  constexpr unsigned kSeeds = 1500;
  unsigned decided = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Nests nests(seed);
    const Scope scope = nests.scope();
    const Expr test = nests.index(3);
    const std::optional<bool> answer = scope.decide(test);
    if (!answer) continue;
    ++decided;
    const Expr value = over_points(test);
    for (const Point& point : points_in(scope)) {
      ASSERT_EQ(evaluate(value, point) >= 0, *answer) << "seed " << seed << ": " << to_string(test);
    }
  }
  EXPECT_GT(decided, kSeeds / 2);
}

class ScopeOfAMatrix : public testing::Test {
 public:
  Assumptions assumptions{{5, 8, 1}};
  Scope scope = Scope(assumptions)
                    .with_loop({loop_symbol(0), 0, rows})
                    .with_loop({loop_symbol(1), 0, columns});
};

TEST_F(ScopeOfAMatrix, BoundsAFlatIndexTightly) {
  EXPECT_TRUE(scope.proves(rows * columns - 1 - (i * columns + j)));
  EXPECT_FALSE(scope.proves(rows * columns - 2 - (i * columns + j)));
}

TEST_F(ScopeOfAMatrix, BoundsQuotientsAndRemainders) {
  EXPECT_TRUE(scope.proves(rows - 1 - floor_div(i * columns + j, columns)));
  EXPECT_TRUE(scope.proves(2 - mod(j, 3)));
  EXPECT_EQ(scope.decide(mod(j, 3) - 1), std::nullopt);
}

TEST_F(ScopeOfAMatrix, UsesFacts) {
  EXPECT_EQ(scope.decide(2 * j - 7), std::nullopt);
  EXPECT_EQ(scope.with_fact(j - 4).decide(2 * j - 7), true);
  EXPECT_EQ(scope.with_fact(3 - j).decide(2 * j - 7), false);
}

TEST_F(ScopeOfAMatrix, GuardsAProofButNotAFailedAttempt) {
  EXPECT_FALSE(scope.proves(min(9 - j, 2 - i)));
  EXPECT_TRUE(assumptions.guards().non_negative.empty());
  EXPECT_TRUE(scope.proves(9 - j));
  EXPECT_EQ(assumptions.guards().non_negative, std::set{10 - columns});
}

TEST_F(ScopeOfAMatrix, PicksTheOperandThatAlwaysWins) {
  EXPECT_EQ(scope.min(j, columns), j);
  EXPECT_EQ(scope.max(j, columns), columns);
  EXPECT_EQ(scope.min(i, j), min(i, j));
}

TEST_F(ScopeOfAMatrix, GivesTheExampleAtBothEnds) {
  EXPECT_EQ(scope.example_at_start(i * columns + j + 1), 1);
  EXPECT_EQ(scope.example_at_end(i * columns + j + 1), 40);
}

}  // namespace
}  // namespace frit::sym::scope_tests
