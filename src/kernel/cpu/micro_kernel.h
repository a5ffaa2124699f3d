#pragma once

#include <functional>

#include "kernel/lower/body.h"

// The micro-kernel of a GEMM on a CPU. Its vectors run along K, or else along M or N.

namespace frit::kernel {

/// For a GEMM that skips zeros. Testing each factor would be slow, and it matters only where a sum
/// has become NaN. So only then does the loop over K run again, with those tests.
void repeat_if_nan(Context& context, const Accumulators& accumulators,
                   const std::function<void()>& emit_loop);

/// Emits the multiply-adds of `body` once, for `lanes`.
Stores lower_micro_kernel(Context& context, const Body& body, const Lanes& lanes,
                          const sym::Scope& scope);

}  // namespace frit::kernel
