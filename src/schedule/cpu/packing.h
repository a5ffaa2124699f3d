#pragma once

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Packs an operand of the product in `stage`, and binds the loops of the copy so that it moves
/// whole vectors, turning square blocks if the operand lies the other way.
void pack_operand(Schedule& schedule, int stage, Side side, Anchor anchor, Panels panels,
                  const Policy& policy);

}  // namespace frit::schedule
