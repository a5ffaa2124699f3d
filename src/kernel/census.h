#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "frit/report.h"
#include "schedule/access.h"

namespace frit::kernel {

/// For the report: how each stage accesses each tensor, in the body that does most of that.
class Census {
 public:
  /// Notes a body that runs `lanes` trips of `variable` at once, and covers `elements` in all.
  /// `width_of` says how many elements an access moves at once, if not a whole vector.
  void count(const schedule::Schedule& schedule, int stage,
             std::span<const schedule::Access> accesses, std::optional<sym::Symbol> variable,
             int lanes, double elements,
             const std::function<int(const schedule::Access&)>& width_of = {});

  std::vector<AccessReport> accesses() const;

 private:
  struct Entry {
    double elements = -1;
    std::vector<AccessReport> accesses;
  };

  std::map<std::tuple<int, bool, schedule::Buffer>, Entry> busiest_;
};

}  // namespace frit::kernel
