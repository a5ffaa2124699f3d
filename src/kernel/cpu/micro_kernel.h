#pragma once

#include <functional>
#include <map>
#include <vector>

#include "kernel/lower/body.h"

// The stage of a matrix product on a CPU. Its vectors run along the terms, or else along one side.

namespace frit::kernel {

/// Runs `emit_loop`, for that loop. This makes the registers before, and stores them after.
void carry_sums(Context& context, const Body& body, const sym::Scope& scope,
                const std::function<void()>& emit_loop);

/// Emits the multiply-adds of `body` once, for `lanes`.
Stores add_terms(Context& context, const Body& body, const Lanes& lanes, const sym::Scope& scope);

}  // namespace frit::kernel
