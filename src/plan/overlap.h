#pragma once

#include "runtime/plan.h"

namespace frit::plan {

/// Lets each foreign collective run on until a step needs its result, or overwrites its source. It
/// sets what each step awaits, and keeps the collective's tensors alive until then.
///
///   0  a = all_reduce(x)
///   1  b = kernel(y)         runs meanwhile
///   2  c = kernel(a, b)      awaits one
///
/// If the inputs may overlap, every step awaits all that came before it.
void overlap_collectives(runtime::Plan& plan, bool inputs_overlap);

}  // namespace frit::plan
