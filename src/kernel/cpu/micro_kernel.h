#pragma once

#include <functional>

#include "kernel/lower/body.h"

// The micro-kernel of a GEMM on a CPU. Its vectors run along K, or else along M or N.

namespace frit::kernel {

/// A GEMM that skips zeros, or that takes words, has a quick form that is right unless a sum is not
/// finite. Only then does the loop over K run again, in the careful form.
void repeat_unless_finite(Context& context, const Accumulators& accumulators,
                          const std::function<void()>& emit_loop);

/// Emits the multiply-adds of `body` once, for `lanes`.
Stores lower_micro_kernel(Context& context, const Body& body, const Lanes& lanes,
                          const sym::Scope& scope);

/// Runs `emit_loop`, for the loop at `place`, unless that is a GEMM's over a run of K in which
/// every line is a convolution's padding.
void unless_all_padding(Context& context, schedule::Anchor place, const sym::Scope& scope,
                        const std::function<void()>& emit_loop);

}  // namespace frit::kernel
