#pragma once

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Sorts the loops of a stage by the strides of the tensors that move the most bytes; loads win
/// ties. Once the inner loops write whole cache lines, the outer loops are ordered by load strides
/// alone. Outputs whose layout is free then follow the loops.
void follow_largest_tensors(Schedule& schedule, int stage);

/// Orders the axes of each output whose layout is free as the loops walk them.
void lay_out_like_loops(Schedule& schedule, int stage);

/// Merges each pair of neighbouring loops that every access walks as one.
///
///   x[100, 14, 2, 14] + y[100, 1, 2, 14]       loops [100, 14, 2, 14] become [100, 14, 28]
void merge_contiguous_loops(Schedule& schedule, int stage);

/// Whether the stores of a stage walk the loop at `axis` and the one inside it as one.
bool stores_walk_as_one(const Schedule& schedule, int stage, int axis);

}  // namespace frit::schedule
