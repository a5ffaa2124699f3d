#pragma once

#include <functional>
#include <map>
#include <vector>

#include "kernel/lower/body.h"

// The stage of a matrix product on a CPU. Its vectors run along the terms, or else along one side.

namespace frit::kernel {

/// The loop across which the stage keeps its sums in registers; its rank if they stay in memory.
int depth_of_sums(const schedule::Stage& stage);

/// Runs `emit_loop`, for that loop. This makes the registers before, and stores them after.
void carry_sums(Context& context, const Body& body, const sym::Scope& scope,
                const std::function<void()>& emit_loop);

/// Emits the multiply-adds of `body` once, for `lanes`. Gives the stores to each buffer.
std::map<schedule::Buffer, std::vector<Written>> add_terms(Context& context, const Body& body,
                                                           const Lanes& lanes,
                                                           const sym::Scope& scope);

}  // namespace frit::kernel
