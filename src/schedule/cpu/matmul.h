#pragma once

#include <optional>
#include <string>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// Why a segment is not products and their epilogue; nothing if it is.
std::optional<std::string> declines_matmul(const Schedule& schedule);

/// Tiles the products, computes each tile into scratch memory, and applies the epilogue to it while
/// it is in cache.
void multiply_on_cpu(Schedule& schedule, const Policy& policy);

}  // namespace frit::schedule
