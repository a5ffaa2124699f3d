#pragma once

#include "symbolic/assumptions.h"
#include "symbolic/expr.h"

namespace frit::sym {

/// The greatest power of two, up to `limit`, of which `expr` is a multiple in every iteration of
/// its loops. It may leave guards on the parameters to reach `limit`, but not for less, so that
/// sizes which vary fall into two classes.
///
///   s0*i0 + 4*i1 + 8      4 where s0 is 12, guarded by s0 % 4 == 0;  1 where s0 is 6
int alignment_of(const Expr& expr, int limit, Assumptions& assumptions);

/// Keeps a plan from the calls in which `expr` would reach `limit`, if it does not in the example,
/// so that those get a plan of their own.
void guard_misalignment(const Expr& expr, int limit, Assumptions& assumptions);

}  // namespace frit::sym
