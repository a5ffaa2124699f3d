#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "kernel/ir/builder.h"
#include "symbolic/scope.h"
#include "target/target.h"

namespace frit::kernel {

/// The iterations of a stage's innermost loop that one body runs at once: `count` of them, from
/// `first`.
struct Lanes {
  /// Absent in a stage with no loop.
  std::optional<sym::Symbol> variable;
  sym::Expr first;
  int count = 1;
  /// In a tail, the lanes that are inside the loop. On a CPU the first always is.
  Mask active;

  /// A GPU's thread may be past the end of a loop altogether, and still keep up with its team.
  struct Guard {
    sym::Symbol variable;
    /// A bool: whether the loop has this iteration.
    Id is_inside = 0;
  };
  std::vector<Guard> guards;
  /// Where several of a GPU's threads have the same results, whether this is the one to store them.
  Mask is_writer;
  /// Whether a later load from scratch memory may take a stored value from its register.
  bool forwards = false;

  bool change(const sym::Expr& expr) const { return count > 1 && expr.contains(*variable); }
  /// `expr` in the first lane.
  sym::Expr in_first(const sym::Expr& expr) const;
  /// `mask`, in a thread that passes every guard.
  Mask guarded(Builder& builder, Mask mask) const;
  /// The lanes that are inside every loop.
  Mask inside(Builder& builder) const;
};

/// Lowers symbolic integers to instructions. What no loop changes is left for the host to
/// compute, and becomes one of the kernel's integers.
class Indices {
 public:
  Indices(Builder& builder, const Target& target) : builder_(builder), target_(target) {}

  void bind(sym::Symbol variable, Id value) { variables_[variable] = value; }
  void bind_lookup(int64_t source, Id value) { lookups_[source] = value; }

  Id scalar(const sym::Expr& expr, const sym::Scope& scope) { return lower(expr, {}, scope); }
  /// An int64 that no loop changes, and that need not fit an index.
  Id wide(const sym::Expr& expr) { return invariant(expr, DType::Int64); }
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
  Id invariant(const sym::Expr& expr, DType dtype);
  bool lanes_agree(const sym::Expr& test, const Lanes& lanes, const sym::Scope& scope) const;

  Builder& builder_;
  const Target& target_;
  std::map<sym::Symbol, Id> variables_;
  std::map<int64_t, Id> lookups_;
  std::map<std::pair<sym::Expr, DType>, int> integers_;
};

}  // namespace frit::kernel
