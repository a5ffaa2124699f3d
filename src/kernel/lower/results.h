#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "kernel/lower/body.h"

// How a stage's values reach their buffers: stored as they are, or combined with others first.
// Across the innermost loops that reduce, or that scan, they are carried in registers; across any
// others, in the buffer itself.

namespace frit::kernel {

/// What combines a result's values, unless they are stored as they are.
std::optional<graph::Op> combiner_of(const graph::Graph& graph, const schedule::Result& result);

/// The first of the innermost loops across which a stage carries values in registers.
int carrying_depth(const schedule::Stage& stage, const Target& target);

/// The first result of a body that goes to the same element as result `k`.
size_t leader_of(const Body& body, size_t k);

/// Before a stage: fills the buffers that its reductions will add to with their identities, and
/// clears what a packed copy may leave unwritten.
void start_results(Context& context, int stage, const sym::Scope& scope);

/// Runs `emit_loop`, for the loop at `place`. If the stage carries values across it, and across
/// none outside it, this makes their registers before and stores them after.
void carry_across(Context& context, schedule::Anchor place, const sym::Scope& scope,
                  const std::function<void()>& emit_loop);

/// Deals with all that some results of `body`, given by position, have gathered. Gives the stores
/// to each buffer.
std::map<schedule::Buffer, std::vector<Written>> store_totals(Context& context, const Body& body,
                                                              const std::map<size_t, Id>& totals,
                                                              const Lanes& lanes,
                                                              const sym::Scope& scope);

/// In a body: deals with the value of each of its results. Gives the stores to each buffer.
std::map<schedule::Buffer, std::vector<Written>> store_results(Context& context, const Body& body,
                                                               std::span<const Id> values,
                                                               const Lanes& lanes,
                                                               const sym::Scope& scope);

}  // namespace frit::kernel
