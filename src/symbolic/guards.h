#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "symbolic/expr.h"

namespace frit::sym {

/// What compiled code relies on. It is right for all the parameters that its guards admit.
struct Guards {
  /// Further parameters, which follow the caller's. Each is a function of those before it.
  std::vector<Expr> derived;
  std::set<Expr> zero;
  std::set<Expr> non_negative;

  /// Appends the derived parameters, and tests the conditions.
  bool admit(std::vector<int64_t>& parameters) const;
};

}  // namespace frit::sym
