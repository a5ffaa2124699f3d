#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// Chooses the vector loop of a stage on a CPU, and the loops to unroll inside it:
///   - tiny inner loops, which could not fill a vector, such as the pairs of an interleaving;
///   - the halves of a cat, where they are made from the same elements;
///   - a short loop that repeats costly work;
///   - a few rows of a sum down columns.
/// With vectors disabled, the same loops are unrolled inside a scalar loop.
void bind_inner_loops(Schedule& schedule, int stage, const Policy& policy);

/// Has a copy transpose square blocks in registers, so that both its loads and its stores are whole
/// vectors.
BindCopy in_square_blocks(const Policy& policy);

/// For a channels-last group norm and its like. The two innermost loops walk groups and their few
/// channels, and cannot merge if an operand has one value for each group. This copies each such
/// operand to a table with one value for each channel, and merges them.
///
///   x[hw, 32, 10] - mean[32]       loops [hw, 32, 10] become [hw, 320]
void spread_values_of_groups(Schedule& schedule, int stage, const Target& target);

/// Unrolls that many innermost loops, and vectorises the one outside them.
void bind_vector_loop(Schedule& schedule, int stage, const Policy& policy, int unrolled);

}  // namespace frit::schedule
