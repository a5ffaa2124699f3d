#include "schedule/scheduler.h"

#include "support/fail.h"

namespace frit::schedule {

const Scheduler& choose_scheduler(const Segment& segment) {
  for (const Scheduler* scheduler : {&kPointwise, &kResize}) {
    if (!scheduler->declines(segment)) return *scheduler;
  }
  fail_internally("no scheduler takes a segment");
}

}  // namespace frit::schedule
