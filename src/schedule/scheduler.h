#pragma once

#include <optional>
#include <string>

#include "schedule/steps/steps.h"
#include "support/options.h"

namespace frit::schedule {

/// Arranges the loops of a new schedule, and gives the `Config` of the simplest scheduler that
/// takes them. Between them, the schedulers take every segment.
Config pick_config(Schedule& schedule, const Options& options, bool is_small);

/// Why a segment is not products and their epilogue; nothing if it is.
std::optional<std::string> declines_matmul(const Schedule& schedule);

}  // namespace frit::schedule
