#include "symbolic/simplify.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <optional>
#include <set>

#include "symbolic/checked.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::sym {
namespace {

/// Moves into the quotient each part of `dividend` that is a multiple of `divisor`.
Division take_multiples(const Expr& dividend, const Expr& divisor) {
  Division result;
  for (const auto& [varying, coefficient] : summands(dividend)) {
    if (const std::optional<Expr> whole = exact_quotient(coefficient, divisor)) {
      result.quotient = result.quotient + varying * *whole;
      continue;
    }
    result.remainder = result.remainder + varying * coefficient.constant_term();
    for (const Term& term : coefficient.terms()) {
      const std::optional<Expr> whole = exact_quotient(term, divisor);
      Expr& part = whole ? result.quotient : result.remainder;
      part = part + varying * whole.value_or(term);
    }
  }
  return result;
}

/// The division, if what is left after the multiples stays within one period of the divisor.
std::optional<Division> divide_exactly(const Division& parts, const Expr& divisor,
                                       const Scope& scope) {
  const Expr& rest = parts.remainder;
  const int64_t period = scope.assumptions().example(divisor);
  // A fact may rule out the loops' first iterations, or their last.
  const std::set<int64_t> guesses = {floored_quotient(scope.example_at_start(rest), period),
                                     floored_quotient(scope.example_at_end(rest), period)};
  if (guesses.size() > 1 && scope.facts().empty()) return std::nullopt;
  for (const int64_t guess : guesses) {
    const Expr remainder = rest - divisor * guess;
    if (scope.proves(sym::min(remainder, divisor - 1 - remainder))) {
      return Division{parts.quotient + guess, remainder};
    }
  }
  return std::nullopt;
}

/// Divides in two steps, the first of which is exact.
std::optional<Division> divide_by_a_factor(const Expr& dividend, const Expr& divisor,
                                           const Scope& scope) {
  for (const Summand& part : summands(dividend)) {
    const bool is_negative = scope.assumptions().example(part.coefficient) < 0;
    Expr factor = is_negative ? -part.coefficient : part.coefficient;
    if (factor.is_constant() && divisor.is_constant())
      factor = std::gcd(factor.constant_term(), divisor.constant_term());
    const std::optional<Expr> cofactor = exact_quotient(divisor, factor);
    if (part.varying == 1 || factor == 1 || !cofactor || !scope.proves(factor - 1)) continue;
    if (const auto first = divide_exactly(take_multiples(dividend, factor), factor, scope)) {
      const Division second = divide(first->quotient, *cofactor, scope);
      return Division{second.quotient, second.remainder * factor + first->remainder};
    }
  }
  return std::nullopt;
}

/// Gives a division of a division one form, so that `recombine` can match the parts.
std::optional<Division> divide_again(const Expr& dividend, const Expr& divisor,
                                     const Scope& scope) {
  const Atom* atom = dividend.as_atom();
  if (atom == nullptr || !atom->is_division() || !atom->varies()) return std::nullopt;
  const Expr& inner = atom->operands()[0];
  const Expr& inner_divisor = atom->operands()[1];
  if (atom->kind() == Atom::Kind::Div) {
    return Division{divide(inner, inner_divisor * divisor, scope).quotient, mod(dividend, divisor)};
  }
  const std::optional<Expr> periods = exact_quotient(inner_divisor, divisor);
  if (!periods) return std::nullopt;
  const Division direct = divide(inner, divisor, scope);
  return Division{divide(direct.quotient, *periods, scope).remainder, direct.remainder};
}

std::set<Atom> outer_divisions(const Expr& expr) {
  std::set<Atom> found;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.is_division() && atom.varies()) found.insert(atom);
    }
  }
  return found;
}

/// An expression with the same remainder by `divisor`, with as few atoms as can be found.
Expr congruent(const Expr& expr, int64_t divisor) {
  return map_atoms(expr, [&](const Atom& atom) -> Expr {
    const auto operands = atom.operands();
    const auto divides = [&](const Expr& e) { return is_multiple(e, divisor); };
    if (atom.kind() == Atom::Kind::Mod && divides(operands[1])) {
      return congruent(operands[0], divisor);
    }
    const bool chooses = atom.kind() == Atom::Kind::Min || atom.kind() == Atom::Kind::Max;
    return chooses && divides(operands[0] - operands[1]) ? congruent(operands[0], divisor) : atom;
  });
}

}  // namespace

Division divide(const Expr& dividend, const Expr& divisor, const Scope& scope) {
  Division parts = take_multiples(dividend, divisor);
  const Expr& rest = parts.remainder;
  if (rest == 0) return parts;
  if (const auto exact = divide_exactly(parts, divisor, scope)) return *exact;
  std::optional<Division> result = divide_by_a_factor(rest, divisor, scope);
  if (!result) result = divide_again(rest, divisor, scope);
  if (!result) result = {floor_div(rest, divisor), mod(rest, divisor)};
  return {parts.quotient + result->quotient, result->remainder};
}

Expr recombine(Expr expr, const Scope& scope) {
  for (bool changed = true; changed;) {
    changed = false;
    const std::set<Atom> divisions = outer_divisions(expr);
    if (divisions.size() < 2) break;
    for (const Atom& atom : divisions) {
      if (atom.kind() != Atom::Kind::Mod) continue;
      const Expr& dividend = atom.operands()[0];
      const Expr& divisor = atom.operands()[1];
      const auto [slope, rest] = factor_out(expr, atom);
      const Expr quotient = divide(dividend, divisor, scope).quotient;
      const Expr expanded = slope * (dividend - divisor * quotient) + rest;
      // If the quotient only changed its coefficient, the parts had not met: they were transposed.
      const std::set<Atom> left = outer_divisions(expanded);
      changed =
          left.size() < divisions.size() &&
          std::ranges::none_of(
              outer_divisions(quotient), [&](const Atom& part) { return left.contains(part); });
      if (changed) {
        expr = expanded;
        break;
      }
    }
  }
  return expr;
}

Expr simplify(const Expr& expr, const Scope& scope) {
  if (outer_divisions(expr).empty()) return expr;
  const auto redo = [&](const Atom& atom) -> Expr {
    if (!atom.is_division() || !atom.varies()) return atom;
    const Division parts = divide(simplify(atom.operands()[0], scope), atom.operands()[1], scope);
    return atom.kind() == Atom::Kind::Div ? parts.quotient : parts.remainder;
  };
  return recombine(map_atoms(expr, redo), scope);
}

Expr simplify_test(Expr test) {
  while (true) {
    const std::set<Atom> divisions = outer_divisions(test);
    if (divisions.size() != 1 || divisions.begin()->kind() != Atom::Kind::Div) return test;
    const Atom& atom = *divisions.begin();
    const auto [slope, rest] = factor_out(test, atom);
    if (slope != 1 && slope != -1) return test;
    const Expr& dividend = atom.operands()[0];
    const Expr& divisor = atom.operands()[1];
    test = slope == 1 ? dividend + rest * divisor : (rest + 1) * divisor - 1 - dividend;
  }
}

Expr simplify_test(Expr test, const Scope& scope) {
  test = simplify_test(std::move(test));
  std::set<int64_t, std::greater<>> steps;
  for (const auto& [varying, coefficient] : summands(test)) {
    if (varying != 1) steps.insert(std::abs(coefficient.as_constant().value_or(1)));
  }
  for (const int64_t step : steps) {
    if (step == *steps.rbegin()) break;
    const Expr coarse = divide(test, step, scope).quotient;
    if (coarse.depth() <= test.depth()) return coarse;
  }
  return test;
}

bool is_multiple(const Expr& expr, int64_t divisor) {
  return known_divisor(congruent(expr, divisor)) % divisor == 0;
}

}  // namespace frit::sym
