#pragma once

#include <set>

#include "schedule/ir/schedule.h"
#include "target/target.h"

// Steps that have a GPU read each row once.

namespace frit::schedule {

/// Where one stage sums blocks of the rows that another reduces one by one, as in the backward pass
/// of a layer norm, runs the second inside the first's loops over blocks. Gives the stages of such
/// sums. Their columns must stay whole, so that loop is added to `inside_tiles`.
std::set<int> nest_rows_in_column_sums(Schedule& schedule, const Gpu& gpu,
                                       std::set<sym::Symbol>& inside_tiles);

/// If `stage` is the pass of such a sum, has it add each row while the other stage has that row.
void sum_columns_along_rows(Schedule& schedule, int stage, const Gpu& gpu);

/// Adds a stage that holds each input's row which several passes read, while shared memory lasts.
/// Lowering keeps it in registers instead, if each thread only reads back what it loaded.
void hold_rows(Schedule& schedule, const Target& target);

}  // namespace frit::schedule
