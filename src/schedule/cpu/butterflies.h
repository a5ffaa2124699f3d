#pragma once

#include "schedule/steps/steps.h"

namespace frit::schedule {

/// If some short loops of a stage pick the pieces of cats, and those pieces share most of their
/// loads, unrolls these loops inside a vector loop. Says whether it did.
///
///   y = stack([x0 + x1, x0 - x1])      loops [2, n] become [n, 2]: each x is loaded once
bool bind_butterflies(Schedule& schedule, int stage, const Policy& policy);

}  // namespace frit::schedule
