#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "kernel/body.h"

// How a stage's values reach their buffers: stored as they are, or combined with others first.
// Across the innermost loops that reduce, or that scan, they are carried in registers; across any
// others, in the buffer itself.

namespace frit::kernel {

/// How many cache lines a scratch buffer takes.
sym::Expr scratch_lines(const graph::Graph& graph, const schedule::Result& result);

/// Before a stage: fills the buffers that its reductions will add to with their identities.
void start_results(Context& context, int stage, const sym::Scope& scope);

/// Runs `emit_loop`, for the loop at `place`. If the stage carries values across it, and across
/// none outside it, this makes their registers before and stores them after.
void carry_across(Context& context, schedule::Anchor place, const sym::Scope& scope,
                  const std::function<void()>& emit_loop);

/// In a body: deals with the value of each of its results. Gives the stores to each buffer.
std::map<schedule::Buffer, std::vector<Written>> store_results(Context& context, const Body& body,
                                                               std::span<const Id> values,
                                                               const Lanes& lanes,
                                                               const sym::Scope& scope);

}  // namespace frit::kernel
