#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "symbolic/expr.h"

// Views of an expression as a polynomial.

namespace frit::sym {

/// `slope * x + rest`
struct Linear {
  Expr slope;
  Expr rest;
};

/// Takes one power of `atom` out of each term that has it as a factor.
Linear factor_out(const Expr& expr, const Atom& atom);

/// `expr` as a line in `symbol`; nothing if the symbol is squared or inside an atom.
std::optional<Linear> as_linear(const Expr& expr, Symbol symbol);

/// The polynomial `q` with `q * divisor == dividend`, if there is one.
std::optional<Expr> exact_quotient(const Expr& dividend, const Expr& divisor);

/// The largest constant that divides every coefficient; 0 for the expression 0.
int64_t known_divisor(const Expr& expr);

/// A part of an index: something that loops change, times a coefficient that they do not.
struct Summand {
  Expr varying;
  Expr coefficient;
};

/// Groups terms by the factors that loops change; the rest, if any, has `varying == 1`.
///
///   s0*i0 + 2*i0 + i1 + 5   ->   {i0, s0 + 2}, {i1, 1}, {1, 5}
std::vector<Summand> summands(const Expr& expr);

}  // namespace frit::sym
