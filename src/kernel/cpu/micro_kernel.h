#pragma once

#include <functional>

#include "kernel/lower/body.h"

// The micro-kernel of a GEMM on a CPU. Its vectors run along K, or else along M or N.

namespace frit::kernel {

/// Makes the accumulators, runs `emit_loop` for the loop over K, and then stores them.
void accumulate_gemm(Context& context, const Body& body, const sym::Scope& scope,
                     const std::function<void()>& emit_loop);

/// Emits the multiply-adds of `body` once, for `lanes`.
Stores lower_micro_kernel(Context& context, const Body& body, const Lanes& lanes,
                          const sym::Scope& scope);

}  // namespace frit::kernel
