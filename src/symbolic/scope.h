#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "symbolic/assumptions.h"
#include "symbolic/expr.h"

namespace frit::sym {

/// `begin <= variable < end`. The bounds may use the variables of outer loops.
struct LoopRange {
  Symbol variable;
  Expr begin;
  Expr end;
};

/// What is known at one point in a loop nest: the ranges of the loops around it, and the tests that
/// led to it. Questions that come down to parameters go to the assumptions, and may leave guards.
class Scope {
 public:
  explicit Scope(Assumptions& assumptions) : assumptions_(&assumptions) {}

  Scope with_loop(LoopRange range) const;
  Scope with_fact(Expr non_negative) const;

  /// Whether `expr >= 0` is certain. It may be so and not be proved.
  bool proves(const Expr& expr) const;
  /// Whether `expr >= 0`, if that is the same throughout.
  std::optional<bool> decide(const Expr& expr) const;

  /// `sym::min` and `sym::max`, or the operand that is known to win.
  Expr min(const Expr& a, const Expr& b) const;
  Expr max(const Expr& a, const Expr& b) const;

  /// The value of `expr` for the example call, in the first iteration of every loop, or in the
  /// last.
  int64_t example_at_start(const Expr& expr) const { return example_at(expr, false); }
  int64_t example_at_end(const Expr& expr) const { return example_at(expr, true); }

  /// The position of the innermost loop that changes `expr`; -1 if none does.
  int innermost_loop(const Expr& expr) const;

  /// Outermost first.
  std::span<const LoopRange> loops() const { return loops_; }
  std::span<const Expr> facts() const { return facts_; }
  Assumptions& assumptions() const { return *assumptions_; }

 private:
  int64_t example_at(Expr expr, bool last) const;

  Assumptions* assumptions_;
  std::vector<LoopRange> loops_;
  std::vector<Expr> facts_;
};

}  // namespace frit::sym
