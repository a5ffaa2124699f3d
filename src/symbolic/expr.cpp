#include "symbolic/expr.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "support/fail.h"
#include "support/hash.h"
#include "symbolic/checked.h"

namespace frit::sym {

struct Atom::Compound {
  std::vector<Expr> operands;
  uint64_t hash;
  int depth;
  bool varies;
};

Atom::Atom(Kind kind, std::vector<Expr> operands) : kind_(kind) {
  auto hash = static_cast<uint64_t>(kind);
  int depth = 0;
  for (const Expr& operand : operands) {
    hash = hash_combine(hash, operand.hash());
    depth = std::max(depth, operand.depth() + 1);
  }
  const bool varies = kind == Kind::Lookup || std::ranges::any_of(operands, &Expr::varies);
  compound_ = std::make_shared<const Compound>(Compound{std::move(operands), hash, depth, varies});
}

std::span<const Expr> Atom::operands() const {
  return compound_ ? std::span<const Expr>(compound_->operands) : std::span<const Expr>();
}

bool Atom::varies() const {
  return compound_ ? compound_->varies : symbol_.role == Symbol::Role::Loop;
}

bool Atom::contains(Symbol symbol) const {
  if (is_symbol()) return symbol_ == symbol;
  if (symbol.role == Symbol::Role::Loop && !varies()) return false;
  return std::ranges::any_of(operands(), [&](const Expr& e) { return e.contains(symbol); });
}

uint64_t Atom::hash() const {
  if (compound_) return compound_->hash;
  return hash_combine(static_cast<uint64_t>(symbol_.role) << 32, symbol_.index);
}

int Atom::depth() const { return compound_ ? compound_->depth : 0; }

std::strong_ordering operator<=>(const Atom& a, const Atom& b) {
  if (a.kind_ != b.kind_) return a.kind_ <=> b.kind_;
  if (a.is_symbol()) return a.symbol_ <=> b.symbol_;
  if (a.compound_ == b.compound_) return std::strong_ordering::equal;
  if (a.hash() != b.hash()) return a.hash() <=> b.hash();
  return a.compound_->operands <=> b.compound_->operands;
}

Expr::Expr(std::vector<Term> terms, int64_t constant) : constant_(constant) {
  std::ranges::sort(terms, {}, &Term::factors);
  std::vector<Term> combined;
  combined.reserve(terms.size());
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant_ = checked_add(constant_, term.coefficient);
    } else if (!combined.empty() && combined.back().factors == term.factors) {
      combined.back().coefficient = checked_add(combined.back().coefficient, term.coefficient);
    } else {
      combined.push_back(std::move(term));
    }
  }
  std::erase_if(combined, [](const Term& term) { return term.coefficient == 0; });
  if (!combined.empty()) terms_ = std::make_shared<const std::vector<Term>>(std::move(combined));
}

const Atom* Expr::as_atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.data() : nullptr;
}

std::optional<Symbol> Expr::as_symbol() const {
  const Atom* atom = as_atom();
  return atom != nullptr && atom->is_symbol() ? std::optional(atom->symbol()) : std::nullopt;
}

bool Expr::varies() const {
  return std::ranges::any_of(
      terms(), [](const Term& term) { return std::ranges::any_of(term.factors, &Atom::varies); });
}

bool Expr::contains(Symbol symbol) const {
  const auto has_it = [&](const Atom& atom) { return atom.contains(symbol); };
  return std::ranges::any_of(
      terms(), [&](const Term& term) { return std::ranges::any_of(term.factors, has_it); });
}

uint64_t Expr::hash() const {
  uint64_t hash = hash_combine(0, constant_);
  for (const Term& term : terms()) {
    hash = hash_combine(hash, term.coefficient);
    for (const Atom& atom : term.factors) hash = hash_combine(hash, atom.hash());
  }
  return hash;
}

int Expr::depth() const {
  int depth = 0;
  for (const Term& term : terms()) {
    for (const Atom& atom : term.factors) depth = std::max(depth, atom.depth());
  }
  return depth;
}

std::strong_ordering operator<=>(const Expr& a, const Expr& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const auto left = a.terms();
  const auto right = b.terms();
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(),
                                                right.end());
}

namespace {

void append_scaled(std::vector<Term>& terms, const Expr& expr, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : expr.terms()) {
    terms.push_back({term.factors, checked_mul(term.coefficient, scale)});
  }
}

Expr add_scaled(const Expr& a, const Expr& b, int64_t scale) {
  const int64_t constant = checked_add(a.constant_term(), checked_mul(b.constant_term(), scale));
  if (a.is_constant() && b.is_constant()) return constant;
  if (b == 0) return a;
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, scale);
  return {std::move(terms), constant};
}

/// `a` as `quotient * divisor + rest`, moving every whole multiple into the quotient.
std::pair<Expr, Expr> take_multiples(const Expr& a, int64_t divisor) {
  std::vector<Term> quotient;
  std::vector<Term> rest;
  for (const Term& term : a.terms()) {
    if (floored_remainder(term.coefficient, divisor) == 0) {
      quotient.push_back({term.factors, floored_quotient(term.coefficient, divisor)});
    } else {
      rest.push_back(term);
    }
  }
  return {Expr(std::move(quotient), floored_quotient(a.constant_term(), divisor)),
          Expr(std::move(rest), floored_remainder(a.constant_term(), divisor))};
}

void reject_zero_divisor(const Expr& a, const Expr& b) {
  if (b == 0) fail("integer division by zero: {} / 0", a);
}

Expr extreme(Atom::Kind kind, const Expr& a, const Expr& b) {
  if (std::ranges::equal(a.terms(), b.terms())) {
    return (a.constant_term() < b.constant_term()) == (kind == Atom::Kind::Min) ? a : b;
  }
  return Atom(kind, {std::min(a, b), std::max(a, b)});
}

}  // namespace

Expr operator+(const Expr& a, const Expr& b) { return a == 0 ? b : add_scaled(a, b, 1); }
Expr operator-(const Expr& a, const Expr& b) { return add_scaled(a, b, -1); }
Expr operator-(const Expr& a) { return add_scaled(0, a, -1); }

Expr operator*(const Expr& a, const Expr& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  std::vector<Term> terms;
  append_scaled(terms, a, b.constant_term());
  append_scaled(terms, b, a.constant_term());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term& term = terms.emplace_back();
      term.coefficient = checked_mul(left.coefficient, right.coefficient);
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors));
    }
  }
  return {std::move(terms), checked_mul(a.constant_term(), b.constant_term())};
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Expr floor_div(const Expr& a, const Expr& b) {
  reject_zero_divisor(a, b);
  if (!b.is_constant()) return Atom(Atom::Kind::Div, {a, b});
  const auto [quotient, rest] = take_multiples(a, b.constant_term());
  return rest.is_constant() ? quotient : quotient + Atom(Atom::Kind::Div, {rest, b});
}

Expr ceil_div(const Expr& a, const Expr& b) { return floor_div(a + b - 1, b); }

Expr mod(const Expr& a, const Expr& b) {
  reject_zero_divisor(a, b);
  if (!b.is_constant()) return Atom(Atom::Kind::Mod, {a, b});
  const Expr rest = take_multiples(a, b.constant_term()).second;
  return rest.is_constant() ? rest : Atom(Atom::Kind::Mod, {rest, b});
}

Expr min(const Expr& a, const Expr& b) { return extreme(Atom::Kind::Min, a, b); }
Expr max(const Expr& a, const Expr& b) { return extreme(Atom::Kind::Max, a, b); }

Expr if_negative(const Expr& condition, const Expr& then, const Expr& otherwise) {
  if (condition.is_constant()) return condition.constant_term() < 0 ? then : otherwise;
  return then == otherwise ? then : Atom(Atom::Kind::IfNegative, {condition, then, otherwise});
}

Expr stretch(const Expr& extent, const Expr& target) {
  if (extent == 1) return target;
  if (extent.is_constant() || target == 1 || extent == target) return extent;
  // Stretching twice to one target adds nothing, and would let a long chain nest without end.
  const Atom* inner = extent.as_atom();
  if (inner != nullptr && inner->kind() == Atom::Kind::Stretch &&
      std::ranges::count(inner->operands(), target) != 0) {
    return extent;
  }
  return Atom(Atom::Kind::Stretch, {extent, target});
}

Expr lookup(const Expr& extent, int64_t source, const Expr& loops) {
  return Atom(Atom::Kind::Lookup, {extent, source, loops});
}

Expr apply(Atom::Kind kind, std::span<const Expr> operands) {
  switch (kind) {
    case Atom::Kind::Div: return floor_div(operands[0], operands[1]);
    case Atom::Kind::Mod: return mod(operands[0], operands[1]);
    case Atom::Kind::Min:
    case Atom::Kind::Max: return extreme(kind, operands[0], operands[1]);
    case Atom::Kind::IfNegative: return if_negative(operands[0], operands[1], operands[2]);
    case Atom::Kind::Stretch: return stretch(operands[0], operands[1]);
    case Atom::Kind::Lookup: return lookup(operands[0], operands[1].constant_term(), operands[2]);
    case Atom::Kind::Symbol: break;
  }
  unreachable();
}

}  // namespace frit::sym
