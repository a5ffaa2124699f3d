#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

class Steps;

struct Scheduler {
  std::string_view name;
  /// Why it cannot take a schedule whose loops have been arranged; nothing if it can.
  std::optional<std::string> (*declines)(const Schedule& schedule);
  void (*apply_on_cpu)(Steps& steps);
  void (*apply_on_gpu)(Steps& steps);
};

/// Arranges the loops, and applies the simplest scheduler that takes them, which it returns.
/// Between them, the schedulers take every segment.
const Scheduler& apply_scheduler(Schedule& schedule, const Policy& policy);

}  // namespace frit::schedule
