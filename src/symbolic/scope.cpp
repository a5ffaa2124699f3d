#include "symbolic/scope.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frit/error.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::sym {
namespace {

/// Proves `expr >= 0` by replacing what varies, one atom at a time, with the bound that makes the
/// expression least, until only parameters are left.
class Prover {
 public:
  explicit Prover(const Scope& scope) : scope_(scope) {}

  bool prove(const Expr& expr, bool use_facts) {
    if (--fuel_ < 0) return false;
    if (!expr.varies()) {
      if (!scope_.assumptions().is_shared(expr)) return false;
      premises_.push_back(expr);
      return true;
    }
    const size_t known = premises_.size();
    if (eliminate(expr, use_facts) || (use_facts && follows_from_a_fact(expr))) return true;
    premises_.resize(known);
    return false;
  }

  /// What the proof needs of the parameters.
  const std::vector<Expr>& premises() const { return premises_; }

 private:
  bool follows_from_a_fact(const Expr& expr) {
    const std::vector<Summand> parts = summands(expr);
    return std::ranges::any_of(scope_.facts(), [&](const Expr& fact) {
      return std::ranges::any_of(summands(fact), [&](const Summand& known) {
        const auto part = std::ranges::find(parts, known.varying, &Summand::varying);
        if (known.varying == 1 || part == parts.end()) return false;
        const std::optional<Expr> scale = exact_quotient(part->coefficient, known.coefficient);
        return scale && prove(*scale, false) && prove(expr - *scale * fact, false);
      });
    });
  }

  bool eliminate(const Expr& expr, bool use_facts) {
    for (const Term& term : expr.terms()) {
      for (const Atom& atom : term.factors) {
        if (atom.varies() && !atom.is_symbol()) return bound(expr, atom, use_facts);
      }
    }
    for (const LoopRange& loop : scope_.loops() | std::views::reverse) {
      if (!expr.contains(loop.variable)) continue;
      const auto [slope, rest] = factor_out(expr, Atom(loop.variable));
      if (prove(slope, false)) return prove(slope * loop.begin + rest, false);
      return prove(-slope, false) && prove(slope * (loop.end - 1) + rest, false);
    }
    return false;
  }

  bool bound(const Expr& expr, const Atom& atom, bool use_facts) {
    const Linear line = factor_out(expr, atom);
    const bool rises = prove(line.slope, false);
    if (!rises && !prove(-line.slope, false)) return false;
    const auto at = [&](const Expr& value) {
      return prove(line.slope * value + line.rest, use_facts);
    };
    const Expr& a = atom.operands()[0];
    const Expr& b = atom.operands()[1];
    switch (atom.kind()) {
      case Atom::Kind::Div: {
        // With b > 0, a - b + 1 <= b * (a / b) <= a; and an integer above -1 is at least 0.
        const Expr scaled = line.slope * (rises ? a - b + 1 : a) + line.rest * b;
        return prove(b - 1, false) &&
               (prove(scaled + b - 1, use_facts) || (rises && prove(a, use_facts) && at(0)));
      }
      case Atom::Kind::Mod: return prove(b - 1, false) && at(rises ? 0 : b - 1);
      case Atom::Kind::Min: return rises ? at(a) && at(b) : at(a) || at(b);
      case Atom::Kind::Max: return rises ? at(a) || at(b) : at(a) && at(b);
      case Atom::Kind::Lookup: return at(rises ? 0 : a - 1);
      case Atom::Kind::Symbol:
      case Atom::Kind::IfNegative:
      case Atom::Kind::Stretch: break;
    }
    return false;
  }

  const Scope& scope_;
  std::vector<Expr> premises_;
  /// Min and max branch, so a proof could take exponential time.
  int fuel_ = 1000;
};

}  // namespace

Scope Scope::with_loop(LoopRange range) const {
  Scope inner = *this;
  inner.loops_.push_back(std::move(range));
  return inner;
}

Scope Scope::with_fact(Expr non_negative) const {
  Scope inner = *this;
  inner.facts_.push_back(std::move(non_negative));
  return inner;
}

bool Scope::proves(const Expr& expr) const {
  if (std::ranges::count(facts_, expr) != 0) return true;
  Prover prover(*this);
  try {
    if (!prover.prove(expr, true)) return false;
  } catch (const Error&) {
    return false;  // A bound overflowed, though the index itself need not.
  }
  for (const Expr& premise : prover.premises()) assumptions_->holds(premise);
  return true;
}

std::optional<bool> Scope::decide(const Expr& expr) const {
  if (proves(expr)) return true;
  if (proves(-expr - 1)) return false;
  return std::nullopt;
}

Expr Scope::min(const Expr& a, const Expr& b) const {
  if (proves(b - a)) return a;
  return proves(a - b) ? b : sym::min(a, b);
}

Expr Scope::max(const Expr& a, const Expr& b) const {
  if (proves(a - b)) return a;
  return proves(b - a) ? b : sym::max(a, b);
}

int Scope::innermost_loop(const Expr& expr) const {
  auto loop = static_cast<int>(loops_.size()) - 1;
  while (loop >= 0 && !expr.contains(loops_[loop].variable)) --loop;
  return loop;
}

int64_t Scope::example_at(Expr expr, bool last) const {
  for (const LoopRange& loop : loops_ | std::views::reverse) {
    if (!expr.contains(loop.variable)) continue;
    expr = Substitution(loop.variable, last ? loop.end - 1 : loop.begin)(expr);
  }
  return assumptions_->example(expr);
}

}  // namespace frit::sym
