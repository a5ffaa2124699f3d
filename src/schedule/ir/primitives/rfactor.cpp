// The primitive that makes two stages of one reduction.

#include <algorithm>
#include <set>
#include <utility>

#include "schedule/ir/schedule.h"
#include "support/fail.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

void require_factorable(const Schedule& schedule, int position, const std::vector<int>& axes) {
  const Stage& stage = schedule[position];
  std::set<graph::Value> operands;
  for (const Result& result : stage.results) {
    if (!result.is<Result::Reduce>()) {
      fail("rfactor: this stage does not reduce; compute_at gives the stage of a reduction");
    }
    if (!operands.insert(result.element.value).second) {
      fail("rfactor: this stage reduces {} twice; give each reduction a stage with compute_at",
           result.element.value);
    }
  }
  for (const int axis : axes) {
    const Axis& loop = schedule.checked_axis("rfactor", position, axis);
    if (loop.role != Role::Reduced) fail("rfactor: loop {} is not reduced", axis);
    if (std::ranges::count(axes, axis) > 1) fail("rfactor: loop {} is named twice", axis);
  }
  const auto reduced = std::ranges::count(stage.axes, Role::Reduced, &Axis::role);
  if (axes.empty() || std::ssize(axes) == reduced) {
    fail("rfactor: each stage needs a reduced loop, but {} of {} are named; split one first",
         axes.size(), reduced);
  }
}

}  // namespace

int Schedule::rfactor(int stage, const std::vector<int>& axes) {
  require_factorable(*this, stage, axes);
  const int added = stage_count();
  Stage partial = stages_[stage];
  partial.anchor = Anchor{stage, 0};
  Stage total{.anchor = stages_[stage].anchor, .sources = {added}};

  // A kept loop inside a named one is longest in that one's first iteration. Where it is shorter,
  // the partial results keep the identity that they start with.
  sym::Substitution rename;
  Index written;
  Index read;
  Window window;
  for (int axis = 0; axis < partial.rank(); ++axis) {
    Axis& loop = partial.axes[axis];
    if (std::ranges::count(axes, axis) != 0) {
      rename.set(loop.variable, 0);
      continue;
    }
    total.axes.push_back({new_variable(), rename(loop.extent), loop.role});
    rename.set(loop.variable, total.axes.back().variable);
    loop.role = Role::Parallel;
    written.emplace_back(loop.variable);
    read.emplace_back(total.axes.back().variable);
    window.extents.push_back(loop.full_extent());
  }
  window.corner.resize(written.size());
  window.order = natural_order(written.size());

  total.results = std::exchange(partial.results, {});
  for (Result& result : total.results) {
    add_scratch_result(partial, result.tensor, result.element, written, window)
        .as<Result::Reduce>()
        ->is_partial = true;
    result.element.index = read;
    for (sym::Expr& position : result.destination) position = rename(position);
  }
  for (Stage& inner : stages_) {
    if (inner.anchor && inner.anchor->stage == stage) inner.anchor->stage = added;
  }
  stages_[stage] = std::move(total);
  stages_.push_back(std::move(partial));
  return added;
}

}  // namespace frit::schedule
