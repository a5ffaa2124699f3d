#include "schedule/cpu/legs.h"

#include <algorithm>

namespace frit::schedule {

void sum_in_legs(Schedule& schedule, int stage) {
  const auto rounds = [&](const Result& result) {
    const graph::Node& node = schedule.graph()[result.tensor];
    const auto* reduce = node.as<graph::Reduce>();
    return !result.is_plain() && reduce != nullptr && node.dtype == DType::Float32 &&
           (reduce->combiner == graph::Op::Add || reduce->combiner == graph::Op::Mul);
  };
  if (std::ranges::none_of(schedule[stage].results, rounds)) return;
  const int axis = schedule[stage].rank() - 1;
  const Axis& innermost = schedule[stage].axes[axis];
  if (innermost.role == Role::Reduced &&
      !schedule.assumptions().holds(2 * kLegTrips - innermost.full_extent())) {
    schedule.split(stage, axis, kLegTrips);
  }
}

}  // namespace frit::schedule
