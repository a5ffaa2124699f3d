#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "frit/report.h"
#include "schedule/ir/access.h"
#include "target/target.h"

namespace frit::kernel {

/// For the report: how each stage accesses each tensor, in the copy of its body that covers the
/// most elements.
class Census {
 public:
  Census(const schedule::Schedule& schedule, const Target& target)
      : schedule_(schedule), target_(target) {}

  /// On a GPU, where an access may take several instructions: how many elements each of them moves.
  void note_width(schedule::Buffer buffer, const sym::Expr& offset, int width);

  /// Notes a body that runs `lanes` iterations of `variable` at once, and covers `elements` in all.
  /// It comes after the widths of its accesses.
  void count(int stage, std::span<const schedule::Access> accesses,
             std::optional<sym::Symbol> variable, int lanes, double elements);

  std::vector<AccessReport> accesses() const;

 private:
  struct Entry {
    double elements = -1;
    std::vector<AccessReport> accesses;
  };

  const schedule::Schedule& schedule_;
  const Target& target_;
  std::map<std::pair<schedule::Buffer, sym::Expr>, int> widths_;
  std::map<std::tuple<int, bool, schedule::Buffer>, Entry> busiest_;
};

}  // namespace frit::kernel
