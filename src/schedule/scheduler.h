#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schedule/schedule.h"
#include "support/options.h"
#include "support/target.h"

namespace frit::schedule {

struct Policy {
  const Target& target;
  const Options& options;
  /// Whether the plan's guards keep it to calls too small for threads, tiles or streaming to pay.
  bool is_small = false;
};

struct Scheduler {
  std::string_view name;
  /// Why it cannot take a segment; nothing if it can.
  std::optional<std::string> (*declines)(const Segment& segment);
  void (*apply)(Schedule& schedule, const Policy& policy);
};

/// Elementwise operators, reshapes, permutes and broadcasts.
extern const Scheduler kPointwise;
/// Slices and cats as well. It takes any segment.
extern const Scheduler kResize;

/// The first scheduler that takes `segment`.
const Scheduler& choose_scheduler(const Segment& segment);

}  // namespace frit::schedule
