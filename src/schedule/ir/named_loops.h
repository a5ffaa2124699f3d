#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "schedule/ir/schedule.h"

namespace frit::schedule {

/// The primitives of one stage, on loops that are named by their variables, which stay the same
/// when other loops are split or moved.
class NamedLoops {
 public:
  using Loop = sym::Symbol;

  struct Parts {
    Loop outer;
    Loop inner;
  };

  NamedLoops(Schedule& schedule, int stage) : schedule_(schedule), stage_(stage) {}

  int stage() const { return stage_; }
  Loop at(int position) const { return schedule_[stage_].axes[position].variable; }
  int position(Loop loop) const;
  sym::Expr extent(Loop loop) const { return schedule_[stage_].axes[position(loop)].extent; }
  /// In a whole tile of the example call.
  int64_t example_iterations(Loop loop) const {
    return schedule_.example(without_short_tiles(extent(loop)));
  }
  /// The place just inside `loop`.
  Anchor inside(Loop loop) const { return {stage_, position(loop) + 1}; }

  Parts split(Loop loop, const sym::Expr& factor);
  /// Rounds the loop up first, so that no tile is short.
  Parts split_whole(Loop loop, int64_t factor);
  /// Makes these the innermost loops, in this order.
  void move_innermost(const std::vector<Loop>& loops);
  /// Makes the loops that `goes_first` picks by position the outermost, in the order that they
  /// have.
  void move_outermost(const std::function<bool(int)>& goes_first);
  /// Vectorises `loop`, and unrolls the loops inside it.
  void vectorize(Loop loop, int lanes);

 private:
  Schedule& schedule_;
  int stage_;
};

}  // namespace frit::schedule
