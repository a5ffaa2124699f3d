#include "symbolic/rewrite.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "symbolic/checked.h"

namespace frit::sym {

Expr map_atoms(const Expr& expr, const std::function<Expr(const Atom&)>& replace) {
  if (expr.is_constant()) return expr;
  std::vector<Term> terms;
  int64_t constant = expr.constant_term();
  for (const Term& term : expr.terms()) {
    Expr value = term.coefficient;
    for (const Atom& atom : term.factors) value = value * replace(atom);
    terms.insert(terms.end(), value.terms().begin(), value.terms().end());
    constant = checked_add(constant, value.constant_term());
  }
  return {std::move(terms), constant};
}

void for_each_atom(const Expr& expr, const std::function<void(const Atom&)>& visit) {
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      for (const Expr& operand : atom.operands()) for_each_atom(operand, visit);
      visit(atom);
    }
  }
}

bool has_lookup(const Expr& expr) {
  bool found = false;
  for_each_atom(expr, [&](const Atom& atom) { found |= atom.kind() == Atom::Kind::Lookup; });
  return found;
}

void Substitution::set(Symbol symbol, const Expr& value) {
  values_[symbol] = value;
  done_.clear();
}

Expr Substitution::operator()(const Expr& expr) {
  return map_atoms(expr, [this](const Atom& atom) { return replace(atom); });
}

Expr Substitution::replace(const Atom& atom) {
  if (atom.is_symbol()) {
    const auto found = values_.find(atom.symbol());
    return found != values_.end() ? found->second : atom;
  }
  if (const auto found = done_.find(atom); found != done_.end()) return found->second;

  std::vector<Expr> operands = {(*this)(atom.operands().front())};
  if (atom.kind() == Atom::Kind::IfNegative && operands[0].is_constant()) {
    // The other branch may divide by zero.
    return done_[atom] = (*this)(atom.operands()[operands[0].constant_term() < 0 ? 1 : 2]);
  }
  for (const Expr& operand : atom.operands().subspan(1)) operands.push_back((*this)(operand));
  return done_[atom] = sym::apply(atom.kind(), operands);
}

namespace {

int64_t evaluate_atom(const Atom& atom, std::span<const int64_t> parameters) {
  if (atom.is_symbol()) {
    ensure(!atom.varies(), "an evaluated expression has no loop variable");
    return parameters[atom.symbol().index];
  }
  const int64_t a = evaluate(atom.operands()[0], parameters);
  if (atom.kind() == Atom::Kind::IfNegative) {
    // The other branch may overflow.
    return evaluate(atom.operands()[a < 0 ? 1 : 2], parameters);
  }
  const int64_t b = evaluate(atom.operands()[1], parameters);
  switch (atom.kind()) {
    case Atom::Kind::Div: return b == 0 ? 0 : floored_quotient(a, b);
    case Atom::Kind::Mod: return b == 0 ? a : floored_remainder(a, b);
    case Atom::Kind::Min: return std::min(a, b);
    case Atom::Kind::Max: return std::max(a, b);
    case Atom::Kind::Stretch: return a == 1 ? b : a;
    case Atom::Kind::Lookup: return 0;
    case Atom::Kind::IfNegative:
    case Atom::Kind::Symbol: break;
  }
  unreachable();
}

}  // namespace

int64_t evaluate(const Expr& expr, std::span<const int64_t> parameters) {
  // Wide, so that `-n - 1`, the guard that `n` is negative, has a value for the lowest `n` too.
  __int128_t sum = expr.constant_term();
  for (const Term& term : expr.terms()) {
    int64_t factors = 1;
    for (const Atom& atom : term.factors) {
      factors = checked_mul(factors, evaluate_atom(atom, parameters));
    }
    if (__builtin_add_overflow(sum, __int128_t{term.coefficient} * factors, &sum)) fail_overflow();
  }
  if (sum != static_cast<int64_t>(sum)) fail_overflow();
  return static_cast<int64_t>(sum);
}

std::vector<int64_t> evaluate(const std::vector<Expr>& exprs, std::span<const int64_t> parameters) {
  std::vector<int64_t> values;
  values.reserve(exprs.size());
  for (const Expr& expr : exprs) values.push_back(evaluate(expr, parameters));
  return values;
}

}  // namespace frit::sym
