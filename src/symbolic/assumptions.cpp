#include "symbolic/assumptions.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>

#include "support/fail.h"
#include "symbolic/polynomial.h"

namespace frit::sym {
namespace {

/// The symbols that are factors of `expr`'s terms, latest first: inner axes come late.
std::vector<Symbol> symbols_of(const Expr& expr) {
  std::set<Symbol> found;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.is_symbol()) found.insert(atom.symbol());
    }
  }
  return {found.rbegin(), found.rend()};
}

/// `divisor` without the factors that it shares with every term of `cofactor`.
Expr without_shared_factors(Expr divisor, const Expr& cofactor) {
  for (const Symbol symbol : symbols_of(divisor)) {
    if (const auto rest = exact_quotient(divisor, symbol);
        rest && exact_quotient(cofactor, symbol)) {
      divisor = *rest;
    }
  }
  return floor_div(divisor, std::gcd(known_divisor(divisor), known_divisor(cofactor)));
}

/// The quotient rounded down, if it can be written with no division.
std::optional<Expr> fold_quotient(const Expr& dividend, const Expr& divisor) {
  if (!divisor.is_constant()) return exact_quotient(dividend, divisor);
  const int64_t constant = dividend.constant_term();
  const std::optional<Expr> whole = exact_quotient(dividend - constant, divisor);
  return whole ? std::optional(*whole + floor_div(constant, divisor)) : std::nullopt;
}

bool has_negative_part(const Expr& expr) {
  return expr.constant_term() < 0 ||
         std::ranges::any_of(expr.terms(), [](const Term& term) { return term.coefficient < 0; });
}

/// -1 if it has none, which fails every guard.
int64_t value_in(const Assumptions::Parameters& peer, const Expr& expr) try {
  return evaluate(expr, peer);
} catch (const Error&) {
  return -1;
}

}  // namespace

bool Guards::admit(std::vector<int64_t>& parameters) const {
  try {
    for (const Expr& expr : derived) parameters.push_back(evaluate(expr, parameters));
    const auto value = [&](const Expr& expr) { return evaluate(expr, parameters); };
    return std::ranges::all_of(zero, [&](const Expr& e) { return value(e) == 0; }) &&
           std::ranges::all_of(non_negative, [&](const Expr& e) { return value(e) >= 0; });
  } catch (const Error&) {
    return false;  // A guard overflowed, so it does not hold.
  }
}

Guards Guards::beyond(const Guards& earlier) const {
  ensure(derived.size() == earlier.derived.size(), "no parameter was derived in between");
  Guards added;
  std::ranges::set_difference(zero, earlier.zero, std::inserter(added.zero, added.zero.end()));
  std::ranges::set_difference(non_negative, earlier.non_negative,
                              std::inserter(added.non_negative, added.non_negative.end()));
  return added;
}

bool Assumptions::holds(const Expr& expr) {
  if (example(expr) < 0) return false;
  if (!expr.is_constant() && guards_.non_negative.insert(expr).second)
    std::erase_if(peers_, [&](const Parameters& peer) { return value_in(peer, expr) < 0; });
  return true;
}

bool Assumptions::is_shared(const Expr& expr) const {
  if (example(expr) < 0) return false;
  return peers_.empty() || expr.is_constant() || guards_.non_negative.contains(expr) ||
         std::ranges::all_of(peers_, [&](const Parameters& x) { return value_in(x, expr) >= 0; });
}

bool Assumptions::decide(const Expr& expr) { return holds(expr) || !holds(-expr - 1); }

void Assumptions::require_zero(const Expr& expr) {
  ensure(example(expr) == 0, "an assumption is true of the example");
  if (expr != 0 && guards_.zero.insert(expr).second)
    std::erase_if(peers_, [&](const Parameters& peer) { return value_in(peer, expr) != 0; });
}

void Assumptions::require(const Guards& guards) {
  for (const Expr& expr : guards.zero) require_zero(expr);
  for (const Expr& expr : guards.non_negative) ensure(holds(expr), "a guard admits the example");
}

void Assumptions::unify(const Expr& a, const Expr& b) {
  if (a == b) return;
  const Expr difference = resolve(resolve(a) - resolve(b));
  require_zero(difference);
  if (frozen_) return;

  // `n = m + 2` is better than `m = n - 2`, because it shows that `n` is positive.
  std::optional<std::pair<Symbol, Expr>> best;
  for (const Symbol symbol : symbols_of(difference)) {
    const std::optional<Linear> line = as_linear(difference, symbol);
    if (!line || example(line->slope) == 0) continue;
    const std::optional<Expr> value = exact_quotient(-line->rest, line->slope);
    if (value && (!best || (has_negative_part(best->second) && !has_negative_part(*value)))) {
      best = {symbol, *value};
    }
  }
  if (best) replace(best->first, best->second);
}

Expr Assumptions::shorten_sum(const Expr& start, const Expr& extent) {
  Expr sum = start + extent;
  if (frozen_ || extent.terms().size() != 1 || sum.terms().size() < 2) return sum;
  for (const Symbol symbol : symbols_of(extent)) {
    const std::optional<Linear> line = as_linear(sum, symbol);
    if (!line || start.contains(symbol)) continue;
    const int64_t constant = sum.constant_term();
    if (const std::optional<Expr> shift = exact_quotient(line->rest - constant, line->slope)) {
      const Symbol shifted = derive(symbol + *shift);
      replace(symbol, shifted - *shift);
      return line->slope * shifted + constant;
    }
  }
  return sum;
}

Symbol Assumptions::derive(const Expr& value) {
  guards_.derived.push_back(value);
  example_.push_back(example(value));
  for (Parameters& peer : peers_) peer.push_back(value_in(peer, value));
  return {.index = static_cast<int>(example_.size()) - 1};
}

void Assumptions::replace(Symbol symbol, const Expr& value) {
  require_zero(symbol - value);
  replacements_[symbol] = value;
  resolved_.clear();
}

Expr Assumptions::resolve(const Expr& expr) {
  // Resolving one atom may replace a symbol in another that was already done.
  while (true) {
    const size_t known = replacements_.size();
    Expr result = map_atoms(expr, [this](const Atom& atom) { return resolve_atom(atom); });
    if (replacements_.size() == known) return result;
    resolved_.clear();
  }
}

Expr Assumptions::resolve_atom(const Atom& atom) {
  if (atom.is_symbol()) {
    const auto found = replacements_.find(atom.symbol());
    return found != replacements_.end() ? resolve(found->second) : atom;
  }
  if (const auto found = resolved_.find(atom); found != resolved_.end()) return found->second;
  Expr result = resolve_compound(atom);
  resolved_[atom] = result;
  return result;
}

Expr Assumptions::resolve_compound(const Atom& atom) {
  const auto operands = atom.operands();
  const Expr a = resolve(operands[0]);
  if (atom.kind() == Atom::Kind::IfNegative) return resolve(operands[decide(a) ? 2 : 1]);
  const Expr b = resolve(operands[1]);
  switch (atom.kind()) {
    case Atom::Kind::Div: return resolve_quotient(a, b);
    case Atom::Kind::Mod: return a - b * resolve_quotient(a, b);
    case Atom::Kind::Min:
    case Atom::Kind::Max: {
      // A tie goes to the operand that is not a constant, which more calls will agree with.
      const auto [general, other] = a.is_constant() ? std::pair(b, a) : std::pair(a, b);
      const Expr lead = atom.kind() == Atom::Kind::Max ? general - other : other - general;
      return decide(lead) ? general : other;
    }
    case Atom::Kind::Stretch: {
      const bool stretches = example(a) == 1 && example(b) != 1;
      require_zero(stretches ? a - 1 : (stretch(a, b) - a));
      return stretches ? b : a;
    }
    case Atom::Kind::Symbol:
    case Atom::Kind::Lookup:
    case Atom::Kind::IfNegative: break;
  }
  unreachable();
}

Expr Assumptions::resolve_quotient(const Expr& dividend, const Expr& divisor) {
  if (!decide(divisor - 1)) {
    if (example(divisor) == 0) fail("integer division by zero: {} / 0", example(dividend));
    return resolve_quotient(-dividend, -divisor);
  }
  if (const std::optional<Expr> folded = fold_quotient(dividend, divisor)) return *folded;
  if (!frozen_ && make_divisible(dividend, divisor)) {
    return resolve_quotient(resolve(dividend), resolve(divisor));
  }
  return floor_div(dividend, divisor);
}

bool Assumptions::make_divisible(const Expr& dividend, const Expr& divisor) {
  for (const Symbol symbol : symbols_of(dividend)) {
    const std::optional<Linear> line = as_linear(dividend, symbol);
    if (!line || divisor.contains(symbol) || replacements_.contains(symbol)) continue;
    const Expr factor = without_shared_factors(divisor, line->slope);
    const int64_t value = example(symbol);
    if (factor == 1 || value <= 0 || example(factor) <= 0 || !is_shared(-mod(symbol, factor)) ||
        !fold_quotient(line->slope * factor * symbol + line->rest, divisor)) {
      continue;
    }
    replace(symbol, derive(floor_div(symbol, factor)) * factor);
    return true;
  }
  return false;
}

}  // namespace frit::sym
