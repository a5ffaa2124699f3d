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
  for (int divisor = limit; divisor > 1; divisor /= 2) {
    const std::vector<Expr> doubtful = doubtful_coefficients(expr, divisor);
    const auto divides = [&](const Expr& e) { return assumptions.example(e) % divisor == 0; };
    if (!std::ranges::all_of(doubtful, divides)) continue;
    for (const Expr& coefficient : doubtful) assumptions.require_zero(mod(coefficient, divisor));
    return divisor;
  }
  return 1;
}

void guard_misalignment(const Expr& expr, int limit, Assumptions& assumptions) {
  const int better = 2 * alignment_of(expr, limit, assumptions);
  if (better > limit) return;
  Expr remainders;
  for (const Expr& coefficient : doubtful_coefficients(expr, better)) {
    remainders = remainders + mod(coefficient, better);
  }
  assumptions.holds(remainders - 1);
}

}  // namespace frit::sym
