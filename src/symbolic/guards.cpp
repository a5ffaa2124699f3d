#include "symbolic/guards.h"

#include <algorithm>

#include "frit/error.h"
#include "symbolic/rewrite.h"

namespace frit::sym {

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

}  // namespace frit::sym
