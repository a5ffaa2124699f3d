#include "schedule/threading.h"

#include <algorithm>

namespace frit::schedule {
namespace {

/// So many trips divide evenly enough among the cores of any machine.
constexpr int64_t kPlentyOfTrips = 1024;
/// A shorter vector loop is not worth the tail that dividing it would need.
constexpr int64_t kShortestDividedVectorLoop = 8192;

}  // namespace

void bind_threads(Schedule& schedule, int stage) {
  const auto writes_outputs = [&](int other) { return !schedule[other].fills_scratch(); };
  int64_t trips = 1;
  int count = 0;
  for (const Axis& axis : schedule[stage].axes) {
    const std::optional<int64_t> extent = axis.full_extent().as_constant();
    const bool is_short = extent && *extent < kShortestDividedVectorLoop;
    if (trips >= kPlentyOfTrips || axis.binding == Binding::Unroll ||
        (axis.binding == Binding::Vector && is_short) ||
        std::ranges::any_of(schedule.stages_at({stage, count}), writes_outputs)) {
      break;
    }
    trips *= extent.value_or(1);
    ++count;
  }
  schedule.parallelize(stage, count);
}

}  // namespace frit::schedule
