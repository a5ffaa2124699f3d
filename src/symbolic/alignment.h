#pragma once

#include "symbolic/assumptions.h"
#include "symbolic/expr.h"

namespace frit::sym {

/// The greatest power of two, up to `limit`, of which `expr` is a multiple in every trip of its
/// loops. What that needs of the parameters becomes a guard.
///
///   s0*i0 + 4*i1 + 8      4 where s0 is 12, guarded by s0 % 4 == 0;  2 where s0 is 6
int alignment_of(const Expr& expr, int limit, Assumptions& assumptions);

/// Keeps a plan from the calls in which `expr` would be better aligned than it is in the example,
/// so that those get a plan of their own.
void guard_misalignment(const Expr& expr, int limit, Assumptions& assumptions);

}  // namespace frit::sym
