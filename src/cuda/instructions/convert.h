#pragma once

#include <string>

#include "cuda/instructions/expression.h"
#include "cuda/instructions/prelude.h"
#include "support/literal.h"

// Each expression has exactly the C++ type of its dtype, so that overloads resolve.

namespace frit::cuda {

/// Exact.
Expression write_constant(Prelude& prelude, const Literal& value);

Expression write_cast(Prelude& prelude, const Expression& x, DType from, DType to);
Expression write_bitcast(const Expression& x, DType from, DType to);

/// Names `void (half* result, const float* x)`, which rounds an even number of lanes, two to an
/// instruction. It needs Ampere or later.
std::string define_pair_rounding(Prelude& prelude, DType half, int lanes);

}  // namespace frit::cuda
