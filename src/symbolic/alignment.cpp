#include "symbolic/alignment.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "symbolic/polynomial.h"
#include "symbolic/simplify.h"

namespace frit::sym {
namespace {

/// The coefficients that must be multiples of `divisor` for `expr` to be one, and may not be.
std::vector<Expr> doubtful_coefficients(const Expr& expr, int divisor) {
  std::vector<Expr> doubtful;
  for (const auto& [varying, coefficient] : summands(expr)) {
    if (is_multiple(varying * coefficient, divisor)) continue;
    const Atom* atom = varying.as_atom();
    if (atom == nullptr || atom->kind() != Atom::Kind::Min || coefficient != 1) {
      doubtful.push_back(coefficient);
      continue;
    }
    // The extent of a tile that may be short.
    for (const Expr& operand : atom->operands()) {
      std::ranges::move(doubtful_coefficients(operand, divisor), std::back_inserter(doubtful));
    }
  }
  return doubtful;
}

}  // namespace

int alignment_of(const Expr& expr, int limit, Assumptions& assumptions) {
  if (limit <= 1) return 1;
  const std::vector<Expr> doubtful = doubtful_coefficients(expr, limit);
  if (std::ranges::all_of(doubtful,
                          [&](const Expr& e) { return assumptions.example(e) % limit == 0; })) {
    for (const Expr& coefficient : doubtful) assumptions.require_zero(mod(coefficient, limit));
    return limit;
  }
  int divisor = limit / 2;
  while (divisor > 1 && !doubtful_coefficients(expr, divisor).empty()) divisor /= 2;
  return divisor;
}

void guard_misalignment(const Expr& expr, int limit, Assumptions& assumptions) {
  Expr remainders;
  for (const Expr& coefficient : doubtful_coefficients(expr, std::max(limit, 1))) {
    remainders = remainders + mod(coefficient, limit);
  }
  assumptions.holds(remainders - 1);
}

}  // namespace frit::sym
