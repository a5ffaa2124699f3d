// The primitives that put one stage inside another.

#include <algorithm>
#include <utility>

#include "schedule/schedule.h"
#include "support/fail.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// The terms of `position` that change, and that only the loops of `outer` change.
Expr part_fixed_by(const sym::Scope& outer, const Expr& position) {
  Expr fixed;
  for (const auto& [varying, coefficient] : sym::summands(position)) {
    bool is_fixed = varying != 1;
    sym::for_each_atom(varying, [&](const sym::Atom& atom) {
      if (atom.is_symbol() && atom.varies()) {
        is_fixed &= std::ranges::count(outer.loops(), atom.symbol(), &sym::LoopRange::variable) > 0;
      }
    });
    if (is_fixed) fixed = fixed + varying * coefficient;
  }
  return fixed;
}

/// An index into a tensor, and where it is used.
struct Reading {
  Index index;
  sym::Scope scope;
};

/// How many elements from `corner` on hold every reading of `axis`, if that can be shown.
std::optional<Expr> reach_from(const Expr& corner, const std::vector<Reading>& readings, int axis) {
  int64_t reach = 1;
  for (const auto& [index, scope] : readings) {
    sym::Scope whole_tiles(scope.assumptions());
    for (const sym::LoopRange& loop : scope.loops()) {
      whole_tiles = whole_tiles.with_loop({loop.variable, 0, without_short_tiles(loop.end)});
    }
    reach = std::max(reach, whole_tiles.example_at_end(index[axis] - corner) + 1);
  }
  const auto fits = [&](const Reading& reading) {
    const Expr step = reading.index[axis] - corner;
    return reading.scope.proves(step) && reading.scope.proves(reach - 1 - step);
  };
  return std::ranges::all_of(readings, fits) ? std::optional<Expr>(reach) : std::nullopt;
}

}  // namespace

int Schedule::common_depth(int stage, int other) const {
  const std::vector<Axis>& ours = stages_[stage].axes;
  const std::vector<Axis>& theirs = stages_[other].axes;
  sym::Substitution rename;
  size_t depth = 0;
  for (; depth < std::min(ours.size(), theirs.size()); ++depth) {
    if (rename(ours[depth].extent) != theirs[depth].extent) break;
    rename.set(ours[depth].variable, theirs[depth].variable);
  }
  return static_cast<int>(depth);
}

void Schedule::share_loops(int stage, Anchor anchor) {
  if (stage == anchor.stage || stages_[stage].anchor || stages_[anchor.stage].anchor ||
      stages_within({stage, 0}).size() > 1) {
    fail("share_loops: stages {} and {} are not separate nests", stage, anchor.stage);
  }
  if (anchor.depth < 0 || anchor.depth > common_depth(stage, anchor.stage)) {
    fail("share_loops: the first {} loops of stages {} and {} differ in extent", anchor.depth,
         stage, anchor.stage);
  }
  for (int axis = 0; axis < anchor.depth; ++axis) {
    plain_axis("share_loops", stage, axis);
    plain_axis("share_loops", anchor.stage, axis);
  }
  std::vector<Axis>& axes = stages_[stage].axes;
  for (int axis = 0; axis < anchor.depth; ++axis) {
    substitute(axes[axis].variable, stages_[anchor.stage].axes[axis].variable);
  }
  axes.erase(axes.begin(), axes.begin() + anchor.depth);
  stages_[stage].anchor = anchor;
}

std::optional<Window> Schedule::window(graph::Value value, Anchor anchor) const {
  std::vector<Reading> readings;
  for (const int stage : stages_within(anchor)) {
    const sym::Scope scope = scope_of_body(stage);
    for (const Use& use : trace(stage, scope).uses) {
      if (use.value != value) continue;
      if (use.buffer) return std::nullopt;
      readings.push_back({use.index, scope});
    }
  }
  if (readings.empty()) return std::nullopt;

  // An axis that the outer loops do not move along is held whole.
  const graph::Shape& shape = graph()[value].shape;
  const sym::Scope outer = scope_at(anchor);
  Window result{Index(shape.size()), shape};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Expr& first = readings.front().index[axis];
    const Expr fixed = part_fixed_by(outer, first);
    if (fixed == 0) continue;
    const Expr corner = (first - fixed).varies() ? fixed : first;
    const std::optional<Expr> reach = reach_from(corner, readings, axis);
    if (!reach || !outer.proves(corner) || !outer.proves(shape[axis] - 1 - corner)) {
      return std::nullopt;
    }
    result.corner[axis] = corner;
    result.extents[axis] = *reach;
  }
  return result;
}

int Schedule::compute_at(graph::Value value, Anchor anchor) {
  for (int axis = 0; axis < anchor.depth; ++axis) {
    if (stages_[anchor.stage].axes.at(axis).binding != Binding::Serial) {
      fail("compute_at: loop {} is vectorised or unrolled", axis);
    }
  }
  const std::optional<Window> part = window(value, anchor);
  if (!part) fail("compute_at: the loops inside that place do not read one box of {}", value);
  for (const int reader : stages_within(anchor)) stages_[reader].sources.push_back(stage_count());

  const graph::Node& node = graph()[value];
  const sym::Scope outer = scope_at(anchor);
  Placement placement{{Buffer::Kind::Scratch, stage_count()},
                      dense_strides(part->extents, natural_order(node.shape.size()))};
  graph::Shape extents;
  for (int axis = 0; axis < node.rank(); ++axis) {
    extents.push_back(outer.min(part->extents[axis], node.shape[axis] - part->corner[axis]));
    placement.origin = placement.origin - part->corner[axis] * placement.strides[axis];
  }
  Stage stage{.anchor = anchor, .scratch_bytes = sym::product(part->extents) * size_of(node.dtype)};
  Index index = add_axes(stage, extents);
  for (int axis = 0; axis < node.rank(); ++axis) index[axis] = index[axis] + part->corner[axis];
  stage.results.push_back({{value, std::move(index)}, std::move(placement)});
  stages_.push_back(std::move(stage));
  return stage_count() - 1;
}

}  // namespace frit::schedule
