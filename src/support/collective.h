#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "frit/ranks/transport.h"
#include "support/fail.h"
#include "support/text.h"

namespace frit {

/// The members of the group that has `rank`. There must be lists.
inline const std::vector<int>& group_of(const Groups& groups, int rank) {
  return *std::ranges::find_if(groups, [&](const std::vector<int>& members) {
    return std::ranges::count(members, rank) != 0;
  });
}

/// The place of `rank` in its group.
inline int place_in(const Groups& groups, int rank) {
  if (groups.empty()) return rank;
  const std::vector<int>& members = group_of(groups, rank);
  return static_cast<int>(std::ranges::find(members, rank) - members.begin());
}

inline std::string describe(const Groups& groups) {
  return join(groups, ", ", [](const std::vector<int>& members) { return bracketed(members); });
}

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
