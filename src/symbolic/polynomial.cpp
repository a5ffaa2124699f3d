#include "symbolic/polynomial.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "symbolic/checked.h"

namespace frit::sym {
namespace {

/// The greatest term in an order that multiplication preserves: by degree, then by atoms.
Term leading_term(const Expr& expr) {
  if (expr.is_constant()) return {{}, expr.constant_term()};
  return std::ranges::max(expr.terms(), [](const Term& a, const Term& b) {
    if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
    return a.factors < b.factors;
  });
}

std::optional<Term> divide(const Term& a, const Term& b) {
  if (floored_remainder(a.coefficient, b.coefficient) != 0 ||
      !std::ranges::includes(a.factors, b.factors)) {
    return std::nullopt;
  }
  Term quotient{{}, floored_quotient(a.coefficient, b.coefficient)};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors));
  return quotient;
}

}  // namespace

Linear factor_out(const Expr& expr, const Atom& atom) {
  std::vector<Term> with;
  std::vector<Term> without;
  for (Term term : expr.terms()) {
    const auto place = std::ranges::find(term.factors, atom);
    if (place == term.factors.end()) {
      without.push_back(std::move(term));
    } else {
      term.factors.erase(place);
      with.push_back(std::move(term));
    }
  }
  return {Expr(std::move(with), 0), Expr(std::move(without), expr.constant_term())};
}

std::optional<Linear> as_linear(const Expr& expr, Symbol symbol) {
  Linear line = factor_out(expr, Atom(symbol));
  if (line.slope.contains(symbol) || line.rest.contains(symbol)) return std::nullopt;
  return line;
}

std::optional<Expr> exact_quotient(const Expr& dividend, const Expr& divisor) {
  if (divisor == 0) return std::nullopt;
  const Term lead = leading_term(divisor);
  Expr quotient;
  for (Expr rest = dividend; rest != 0;) {
    const std::optional<Term> step = divide(leading_term(rest), lead);
    if (!step) return std::nullopt;
    quotient = quotient + *step;
    rest = rest - Expr(*step) * divisor;
  }
  return quotient;
}

int64_t known_divisor(const Expr& expr) {
  int64_t divisor = std::gcd(int64_t{0}, expr.constant_term());
  for (const Term& term : expr.terms()) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

std::vector<Summand> summands(const Expr& expr) {
  std::vector<Summand> result;
  const auto add = [&](const Expr& varying, const Expr& coefficient) {
    const auto place = std::ranges::find(result, varying, &Summand::varying);
    if (place == result.end()) {
      result.push_back({varying, coefficient});
    } else {
      place->coefficient = place->coefficient + coefficient;
    }
  };
  for (const Term& term : expr.terms()) {
    Term varying;
    Term fixed{{}, term.coefficient};
    for (const Atom& atom : term.factors) (atom.varies() ? varying : fixed).factors.push_back(atom);
    add(varying, fixed);
  }
  if (expr.constant_term() != 0) add(1, expr.constant_term());
  return result;
}

}  // namespace frit::sym
