#pragma once

#include <optional>

#include "schedule/schedule.h"

namespace frit::schedule {

/// The trip of the loop over `variable` from which `test` has changed its answer, if the loops
/// inside it, those after it in `scope`, have no say.
///
///   i - 64 >= 0   changes at 64;   98 - 2*i >= 0   changes at 50
std::optional<sym::Expr> turning_point(const sym::Expr& test, sym::Symbol variable,
                                       const sym::Scope& scope);

/// Partitions the loops of a stage that cross the pieces of cats, as far as the code stays small:
/// the pieces of different loops multiply.
void partition_at_pieces(Schedule& schedule, int stage);

}  // namespace frit::schedule
