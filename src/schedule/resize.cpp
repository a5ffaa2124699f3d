#include "schedule/partition.h"
#include "schedule/scheduler.h"

namespace frit::schedule {
namespace {

std::optional<std::string> declines(const Segment& /*segment*/) { return std::nullopt; }

/// A slice only shifts an index, so the pointwise loops serve. What is left is to keep the choice
/// among a cat's pieces out of them.
void apply(Schedule& schedule, const Policy& policy) {
  kPointwise.apply(schedule, policy);
  for (int stage = 0; stage < schedule.stage_count(); ++stage) partition_at_pieces(schedule, stage);
}

}  // namespace

const Scheduler kResize{"resize", declines, apply};

}  // namespace frit::schedule
