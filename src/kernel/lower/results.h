#pragma once

#include <map>
#include <span>

#include "kernel/lower/body.h"

// How a stage's values reach their buffers: stored as they are, or combined with others first.
// Across the innermost loops that reduce, or that scan, they accumulate in registers; across any
// others, in the buffer itself.

namespace frit::kernel {

/// The first of the innermost loops across which a stage accumulates in registers.
int accumulation_depth(const schedule::Stage& stage, const Target& target);

/// The first result of a body that goes to the same element as result `k`.
size_t leader_of(const Body& body, size_t k);
/// One for each leader that combines its values.
Accumulators start_accumulators(Builder& builder, const Body& body, int lanes, bool joins_lanes);

/// Before a stage: fills the buffers that its reductions will add to with their identities, and
/// clears what a packed copy may leave unwritten.
void start_results(Context& context, int stage, const sym::Scope& scope);

/// Writes the `totals` of some results of `body`, given by position, to memory or an accumulator.
Stores store_totals(Context& context, const Body& body, const std::map<size_t, Id>& totals,
                    const Lanes& lanes, const sym::Scope& scope);

/// The same, given the value of each result. Those that go to one element are combined first.
Stores store_results(Context& context, const Body& body, std::span<const Id> values,
                     const Lanes& lanes, const sym::Scope& scope);

/// Starts the accumulators of a scan where its previous tile ended. `step` is its loop's variable.
void resume_scan(Context& context, const Body& body, const Accumulators& accumulators,
                 sym::Symbol step, const sym::Scope& scope);

}  // namespace frit::kernel
