#include "schedule/ir/named_loops.h"

#include <algorithm>

namespace frit::schedule {

int NamedLoops::position(Loop loop) const {
  const std::vector<Axis>& axes = schedule_[stage_].axes;
  return static_cast<int>(std::ranges::find(axes, loop, &Axis::variable) - axes.begin());
}

NamedLoops::Parts NamedLoops::split(Loop loop, const sym::Expr& factor) {
  const int axis = position(loop);
  schedule_.split(stage_, axis, factor);
  return {at(axis), at(axis + 1)};
}

NamedLoops::Parts NamedLoops::split_whole(Loop loop, int64_t factor) {
  schedule_.round_up(stage_, position(loop), factor);
  return split(loop, factor);
}

void NamedLoops::move_innermost(const std::vector<Loop>& loops) {
  std::vector<int> order = natural_order(schedule_[stage_].rank());
  for (const Loop loop : loops) {
    std::erase(order, position(loop));
    order.push_back(position(loop));
  }
  schedule_.reorder(stage_, order);
}

void NamedLoops::move_outermost(const std::function<bool(int)>& goes_first) {
  std::vector<int> order = natural_order(schedule_[stage_].rank());
  std::ranges::stable_partition(order, goes_first);
  schedule_.reorder(stage_, order);
}

void NamedLoops::vectorize(Loop loop, int lanes) {
  for (int axis = schedule_[stage_].rank() - 1; axis > position(loop); --axis) {
    schedule_.unroll(stage_, axis);
  }
  schedule_.vectorize(stage_, position(loop), lanes);
}

}  // namespace frit::schedule
