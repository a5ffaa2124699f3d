#pragma once

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Factors the loops inside `place` until the reshapes that its stage reads through leave no div or
/// mod.
///
///   t1 = permute(t0[16, 32, 2], {1, 0, 2})
///   t2 = reshape(t1, {32, 32})        loops [32, 32] become [32, 16, 2]
///
/// A loop stays whole where no factor of its extent helps: a slice has cut across the reshape's
/// factors, or two factorings conflict. The larger tensor wins a conflict.
void cancel_reshapes(Schedule& schedule, Anchor place);

/// The same for all its loops, but only the reshapes between `from` and the stage.
void cancel_reshapes(Schedule& schedule, int stage, graph::Value from);

}  // namespace frit::schedule
