#pragma once

#include <map>
#include <optional>

#include "kernel/builder.h"
#include "symbolic/scope.h"

namespace frit::kernel {

/// The trips of a stage's innermost loop that one body runs at once: `count` of them, from `first`.
struct Lanes {
  /// Absent in a stage with no loop.
  std::optional<sym::Symbol> variable;
  sym::Expr first;
  int count = 1;
  /// In a tail, the lanes that are inside the loop. The first always is.
  Mask active;

  bool change(const sym::Expr& expr) const { return count > 1 && expr.contains(*variable); }
  /// `expr` in the first lane.
  sym::Expr in_first(const sym::Expr& expr) const;
};

/// Lowers symbolic integers to int64 instructions. What no loop changes is left for the host to
/// compute, and becomes one of the kernel's integers.
class Indices {
 public:
  explicit Indices(Builder& builder) : builder_(builder) {}

  void bind(sym::Symbol variable, Id value) { variables_[variable] = value; }
  void bind_lookup(int64_t source, Id value) { lookups_[source] = value; }

  Id scalar(const sym::Expr& expr, const sym::Scope& scope) { return lower(expr, {}, scope); }
  /// A vector, or a scalar if the lanes agree.
  Id per_lane(const sym::Expr& expr, const Lanes& lanes, const sym::Scope& scope);
  /// The bool `expr >= 0`, likewise.
  Id test(const sym::Expr& expr, const Lanes& lanes, const sym::Scope& scope);

  /// `slope` times the number of each lane.
  Id ramp(const sym::Expr& slope, int lanes, const sym::Scope& scope);

 private:
  Id lower(const sym::Expr& expr, const Lanes& lanes, const sym::Scope& scope);
  Id lower(const sym::Atom& atom, const Lanes& lanes, const sym::Scope& scope);
  Id quotient(const sym::Expr& dividend, const sym::Expr& divisor, const Lanes& lanes,
              const sym::Scope& scope);
  Id invariant(const sym::Expr& expr);

  Builder& builder_;
  std::map<sym::Symbol, Id> variables_;
  std::map<int64_t, Id> lookups_;
  std::map<sym::Expr, int> integers_;
};

}  // namespace frit::kernel
