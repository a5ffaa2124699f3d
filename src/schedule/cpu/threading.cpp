#include "schedule/cpu/threading.h"

#include <algorithm>

#include "schedule/ir/access.h"

namespace frit::schedule {
namespace {

/// So many trips divide evenly enough among the cores of any machine.
constexpr int64_t kPlentyOfTrips = 1024;
/// A shorter vector loop is not worth the tail that dividing it would need.
constexpr int64_t kShortestDividedVectorLoop = 8192;
constexpr int64_t kMostRepeatedTrips = 64 << 10;

}  // namespace

void bind_threads(Schedule& schedule, int stage) {
  // Every thread inside a stage's anchor runs that stage for itself.
  const auto runs_once = [&](int other) {
    return !schedule[other].fills_scratch() || example_trips(schedule, other) > kMostRepeatedTrips;
  };
  int64_t trips = 1;
  int count = 0;
  for (const Axis& axis : schedule[stage].axes) {
    const std::optional<int64_t> extent = axis.full_extent().as_constant();
    const bool is_short = extent && *extent < kShortestDividedVectorLoop;
    if (trips >= kPlentyOfTrips || axis.role != Role::Parallel || axis.binding == Binding::Unroll ||
        (axis.binding == Binding::Vector && is_short) ||
        std::ranges::any_of(schedule.stages_at({stage, count}), runs_once)) {
      break;
    }
    trips *= extent.value_or(1);
    ++count;
  }
  schedule.parallelize(stage, count);
}

}  // namespace frit::schedule
