#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "symbolic/expr.h"
#include "symbolic/rewrite.h"

namespace frit::sym {

/// What compiled code relies on. It is right for all the parameters that its guards admit.
struct Guards {
  /// Further parameters, which follow the caller's. Each is a function of those before it.
  std::vector<Expr> derived;
  std::set<Expr> zero;
  std::set<Expr> non_negative;

  /// Appends the derived parameters, and tests the conditions.
  bool admit(std::vector<int64_t>& parameters) const;
  /// The conditions that `earlier` lacks. It has the same parameters.
  Guards beyond(const Guards& earlier) const;
};

/// Answers a compiler's questions about parameters from one example call, and records each answer
/// as a guard. No expression given to it may have a loop variable.
class Assumptions {
 public:
  using Parameters = std::vector<int64_t>;

  /// `peers` are other calls that the result should serve too, unless a guard must exclude them.
  explicit Assumptions(Parameters example, std::vector<Parameters> peers = {})
      : example_(std::move(example)), peers_(std::move(peers)) {}

  /// The value in the example. This leaves no guard, so it may steer speed, but never meaning.
  int64_t example(const Expr& expr) const { return evaluate(expr, example_); }

  /// Whether `expr >= 0`. Only a yes may be relied on.
  bool holds(const Expr& expr);
  /// Whether `expr >= 0` in the example and in each peer that is left, so that assuming it would
  /// exclude none. This leaves no guard.
  bool is_shared(const Expr& expr) const;
  /// Whether `expr >= 0`. Either answer may be relied on.
  bool decide(const Expr& expr);

  /// Requires `expr == 0`, which is so in the example.
  void require_zero(const Expr& expr);
  /// Requires their conditions, which the example meets.
  void require(const Guards& guards);
  /// Requires `a == b` and, if it can be solved for a symbol, has `resolve` replace that symbol.
  void unify(const Expr& a, const Expr& b);

  /// `expr` with unified symbols replaced and every min, max and choice decided. A division that is
  /// exact in the example becomes a product: `s0 / 128` makes `s0` into `128*s5`, and gives `s5`.
  Expr resolve(const Expr& expr);
  /// `start + extent` as one term, if replacing the symbol of `extent` can make it so: `s0 + s1`
  /// makes `s1` into `s5 - s0`, and gives `s5`. Both are resolved.
  Expr shorten_sum(const Expr& start, const Expr& extent);
  /// From here on `resolve` replaces no further symbol, so that its results stay comparable.
  void freeze() { frozen_ = true; }

  const Guards& guards() const { return guards_; }

 private:
  Expr resolve_atom(const Atom& atom);
  Expr resolve_compound(const Atom& atom);
  Expr resolve_quotient(const Expr& dividend, const Expr& divisor);
  bool make_divisible(const Expr& dividend, const Expr& divisor);
  Symbol derive(const Expr& value);
  void replace(Symbol symbol, const Expr& value);

  Parameters example_;
  std::vector<Parameters> peers_;
  Guards guards_;
  std::map<Symbol, Expr> replacements_;
  std::map<Atom, Expr> resolved_;
  bool frozen_ = false;
};

}  // namespace frit::sym
