#pragma once

#include <cstdint>

#include "symbolic/expr.h"
#include "symbolic/scope.h"

// Index arithmetic that uses the ranges of loops. Every divisor is positive, and no loop changes
// it.

namespace frit::sym {

struct Division {
  Expr quotient;
  Expr remainder;
};

/// Rounds down, and leaves as little under a div or a mod as it can.
///
///   (i*n + j) / n       is i, remainder j                   where 0 <= j < n
///   (i*4 + j) / 12      is i / 3, remainder (i % 3)*4 + j   where 0 <= j < 4
Division divide(const Expr& dividend, const Expr& divisor, const Scope& scope);

/// Undoes divisions whose parts meet again: `(i / n)*n + i % n` is `i`.
Expr recombine(Expr expr, const Scope& scope);

/// Redoes every division in `expr` with what `scope` knows.
Expr simplify(const Expr& expr, const Scope& scope);

/// An expression that is non-negative just where `test` is, with no division at its top if it can
/// be avoided: `i / 3 - 2` becomes `i - 6`.
Expr simplify_test(Expr test);
/// The same, and without the inner loops that cannot change its sign: where `0 <= j < 64`,
/// `64*i + j - 128` becomes `i - 2`.
Expr simplify_test(Expr test, const Scope& scope);

/// Whether `expr` is a multiple of `divisor`, whatever its symbols stand for.
bool is_multiple(const Expr& expr, int64_t divisor);

}  // namespace frit::sym
