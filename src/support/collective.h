#pragma once

#include <cstdint>
#include <string_view>

#include "support/fail.h"

namespace frit {

enum class CollectiveKind : uint8_t { AllReduce, ReduceScatter, AllGather, AllToAll };

inline std::string_view name_of(CollectiveKind kind) {
  switch (kind) {
    case CollectiveKind::AllReduce: return "all_reduce";
    case CollectiveKind::ReduceScatter: return "reduce_scatter";
    case CollectiveKind::AllGather: return "all_gather";
    case CollectiveKind::AllToAll: return "all_to_all";
  }
  unreachable();
}

}  // namespace frit
