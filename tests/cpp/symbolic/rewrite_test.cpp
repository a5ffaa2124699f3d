#include "symbolic/rewrite.h"

#include <gmock/gmock.h>

#include "frit/error.h"
#include "symbolic/formulas.h"

namespace frit::sym::rewrite_tests {
namespace {

const Expr s0 = parameter_symbol(0);
const Expr s1 = parameter_symbol(1);

TEST(Substitution, OfEverySymbolGivesTheValue) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    Formulas formulas(seed);
    Substitution values;
    for (int index = 0; index < std::ssize(formulas.parameters()); ++index) {
      values.set(parameter_symbol(index), formulas.parameters()[index]);
    }
    const auto [expr, value] = formulas.any(4);
    ASSERT_EQ(values(expr), value) << to_string(expr);
  }
}

TEST(Substitution, ReplacesAllSymbolsAtOnce) {
  Substitution swap(parameter_symbol(0), s1);
  swap.set(parameter_symbol(1), s0);
  EXPECT_EQ(swap(s0 - floor_div(s1, 2)), s1 - floor_div(s0, 2));
}

TEST(Substitution, ForgetsItsWorkWhenAValueChanges) {
  Substitution values(parameter_symbol(0), 7);
  EXPECT_EQ(values(mod(s0, 4)), 3);
  values.set(parameter_symbol(0), 8);
  EXPECT_EQ(values(mod(s0, 4)), 0);
}

TEST(Substitution, LeavesTheBranchNotTakenAlone) {
  EXPECT_EQ(Substitution(parameter_symbol(0), 0)(if_negative(s0, floor_div(s1, s0), 5)), 5);
}

TEST(Substitution, VisitsASharedOperandOnce) {
  // As a tree, this has 2^100 leaves.
  Expr nested = s0;
  for (int level = 0; level < 100; ++level) nested = max(nested + 1, mod(nested, 7));
  EXPECT_EQ(Substitution(parameter_symbol(0), 3)(nested), 103);
}

TEST(MapAtoms, ReplacesOnlyTheOutermostAtoms) {
  const auto divisions_to_two = [](const Atom& atom) {
    return atom.is_division() ? 2 : Expr(atom);
  };
  const Expr hidden = max(mod(s0, 3), s1);
  EXPECT_EQ(map_atoms(s0 * mod(s1, 3) + hidden + 1, divisions_to_two), 2 * s0 + hidden + 1);
}

TEST(ForEachAtom, VisitsOperandsFirst) {
  std::vector<Expr> visited;
  for_each_atom(mod(floor_div(s0, 2), s1), [&](const Atom& atom) { visited.emplace_back(atom); });
  EXPECT_THAT(visited, testing::ElementsAre(s0, floor_div(s0, 2), s1, mod(floor_div(s0, 2), s1)));
}

TEST(Evaluate, SurvivesDivisionByZeroButNotOverflow) {
  EXPECT_EQ(evaluate(floor_div(s0, s1), std::vector<int64_t>{5, 0}), 0);
  EXPECT_THAT([] { evaluate(s0 * s0, std::vector<int64_t>{int64_t{1} << 32}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("overflows")));
}

TEST(Evaluate, OverflowsOnlyIfTheResultDoes) {
  const std::vector<int64_t> extremes = {INT64_MIN, INT64_MAX};
  EXPECT_EQ(evaluate(-s0 - 1, extremes), INT64_MAX);
  EXPECT_EQ(evaluate(if_negative(s1, s1 + 1, 5), extremes), 5);
  EXPECT_THROW(evaluate(-s0, extremes), Error);
  EXPECT_THROW(evaluate(s1 + 1, extremes), Error);
}

}  // namespace
}  // namespace frit::sym::rewrite_tests
