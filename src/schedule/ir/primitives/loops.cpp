// The primitives that change the loops of one stage.

#include <algorithm>
#include <bit>
#include <utility>

#include "graph/typing.h"
#include "schedule/ir/schedule.h"
#include "support/fail.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;

constexpr int kMostLanes = 64;
/// Compile time grows faster than the number of copies of a body.
constexpr int64_t kMostUnrolledIterations = 256;

bool is_unrolled(const Axis& axis) { return axis.binding == Binding::Unroll; }
bool is_sequential(const Axis& axis) { return axis.role == Role::Sequential; }

}  // namespace

const Axis& Schedule::checked_axis(const char* primitive, int stage, int axis) const {
  const int rank = stages_[stage].rank();
  if (axis < 0 || axis >= rank) {
    fail<Error::Kind::Index>("{}: there is no loop {} among {}", primitive, axis, rank);
  }
  return stages_[stage].axes[axis];
}

Axis& Schedule::plain_axis(const char* primitive, int stage, int axis) {
  const Axis& found = checked_axis(primitive, stage, axis);
  if (found.binding != Binding::Serial || found.is_threaded) {
    fail("{}: loop {} is already bound to {}", primitive, axis, binding_name(found));
  }
  return stages_[stage].axes[axis];
}

void Schedule::require_no_anchor_between(const char* primitive, int stage, int first,
                                         int last) const {
  for (int depth = first + 1; depth <= last; ++depth) {
    if (!stages_at({stage, depth}).empty()) {
      fail("{}: another stage runs just inside loop {}", primitive, depth - 1);
    }
  }
}

void Schedule::move_anchors(int stage, int below, int change) {
  for (Stage& other : stages_) {
    if (other.anchor && other.anchor->stage == stage && other.anchor->depth > below) {
      other.anchor->depth += change;
    }
  }
}

void Schedule::substitute(sym::Symbol variable, const Expr& value) {
  sym::Substitution replace(variable, value);
  for (Expr& position : product_index_) position = replace(position);
  for (Stage& stage : stages_) {
    for (Axis& axis : stage.axes) axis.extent = replace(axis.extent);
    for (Result& result : stage.results) {
      result.map_indices(std::ref(replace));
      BufferLayout& layout = result.layout;
      if (layout.cleared)
        layout.cleared = {replace(layout.cleared->first), replace(layout.cleared->second)};
      if (layout.window) {
        for (Expr& position : layout.window->corner) position = replace(position);
      }
      layout.origin = replace(layout.origin);
    }
    for (Prefetch& prefetch : stage.prefetches) prefetch.offset = replace(prefetch.offset);
    if (stage.runs_if) stage.runs_if->offset = replace(stage.runs_if->offset);
  }
}

void Schedule::split(int stage, int axis, const Expr& factor) {
  const Axis whole = plain_axis("split", stage, axis);
  if (factor.varies() || !assumptions_->holds(factor - 1)) {
    fail("split: the factor {} is not a positive number", factor);
  }
  const std::optional<Expr> tiles = sym::exact_quotient(whole.extent, factor);
  const Axis outer{new_variable(), tiles ? *tiles : sym::ceil_div(whole.extent, factor),
                   whole.role};
  const Expr start = outer.variable * factor;
  const Axis inner{new_variable(), tiles ? factor : sym::min(factor, whole.extent - start),
                   whole.role};
  std::vector<Axis>& axes = stages_[stage].axes;
  axes[axis] = inner;
  axes.insert(axes.begin() + axis, outer);
  move_anchors(stage, axis, 1);
  substitute(whole.variable, start + inner.variable);
}

void Schedule::merge(int stage, int axis) {
  const Axis outer = plain_axis("merge", stage, axis);
  const Axis inner = plain_axis("merge", stage, axis + 1);
  if (inner.extent.varies()) fail("merge: the extent of loop {} differs between tiles", axis + 1);
  if (outer.role != inner.role) {
    fail("merge: only one of loops {} and {} is parallel", axis, axis + 1);
  }
  require_no_anchor_between("merge", stage, axis, axis + 1);
  const sym::Symbol merged = new_variable();
  std::vector<Axis>& axes = stages_[stage].axes;
  axes.erase(axes.begin() + axis);
  axes[axis] = {merged, outer.extent * inner.extent, outer.role};
  move_anchors(stage, axis, -1);
  substitute(outer.variable, sym::floor_div(merged, inner.extent));
  substitute(inner.variable, sym::mod(merged, inner.extent));
}

void Schedule::reorder(int stage, const std::vector<int>& order) {
  const std::vector<Axis>& old = stages_[stage].axes;
  if (!graph::is_permutation(order, stages_[stage].rank())) {
    fail("reorder: {} is not a permutation of {} loops", bracketed(order), old.size());
  }
  std::vector<Axis> axes;
  for (int position = 0; const int axis : order) {
    if (axis != position) plain_axis("reorder", stage, axis);
    require_no_anchor_between("reorder", stage, std::min(axis, position), std::max(axis, position));
    for (const Axis& outer : axes) {
      if (outer.extent.contains(old[axis].variable)) {
        fail("reorder: loop {} counts the tiles of a loop that would be outside it", axis);
      }
    }
    // A scan carries its running value across one unbroken run of loops.
    if (is_sequential(old[axis]) && axis > 0 && is_sequential(old[axis - 1]) &&
        (position == 0 || order[position - 1] != axis - 1)) {
      fail("reorder: loops {} and {} run in order, and must stay together", axis - 1, axis);
    }
    axes.push_back(old[axis]);
    ++position;
  }
  stages_[stage].axes = std::move(axes);
}

void Schedule::vectorize(int stage, int axis, int lanes) {
  Axis& found = plain_axis("vectorize", stage, axis);
  if (found.role == Role::Sequential)
    fail("vectorize: the iterations of loop {} must run in order", axis);
  if (lanes < 2 || lanes > kMostLanes || !std::has_single_bit(static_cast<unsigned>(lanes))) {
    fail("vectorize: {} lanes is not a power of two from 2 to {}", lanes, kMostLanes);
  }
  if (!std::ranges::all_of(std::span(stages_[stage].axes).subspan(axis + 1), is_unrolled)) {
    fail("vectorize: the loops inside loop {} are not all unrolled", axis);
  }
  require_no_anchor_between("vectorize", stage, axis, stages_[stage].rank());
  found.binding = Binding::Vector;
  found.lanes = lanes;
}

void Schedule::unroll(int stage, int axis) {
  Axis& found = plain_axis("unroll", stage, axis);
  const graph::Node& node = graph()[stages_[stage].results.front().tensor];
  if (node.is<graph::Scatter>() || (node.is<graph::Scan>() && is_sequential(found))) {
    fail("unroll: the iterations of a scan or a scatter cannot share a body");
  }
  if (!found.extent.is_constant()) {
    fail("unroll: the extent of loop {}, {}, is not a constant", axis, found.extent);
  }
  if (!std::ranges::all_of(std::span(stages_[stage].axes).subspan(axis + 1), is_unrolled)) {
    fail("unroll: the loops inside loop {} are not all unrolled", axis);
  }
  int64_t room = kMostUnrolledIterations;
  for (const Axis& loop : std::span(stages_[stage].axes).subspan(axis)) {
    room /= loop.extent.constant_term();
  }
  if (room == 0) fail("unroll: the body would have more than {} copies", kMostUnrolledIterations);
  require_no_anchor_between("unroll", stage, axis, stages_[stage].rank());
  found.binding = Binding::Unroll;
}

void Schedule::parallelize(int stage, int count) {
  if (stages_[stage].anchor) fail("parallelize: stage {} runs inside another's loops", stage);
  if (count < 0 || count > stages_[stage].rank()) {
    fail("parallelize: there are not {} loops, but {}", count, stages_[stage].rank());
  }
  const std::span<Axis> axes = std::span(stages_[stage].axes).first(count);
  for (int axis = 0; axis < count; ++axis) {
    if (is_unrolled(axes[axis])) fail("parallelize: loop {} is unrolled", axis);
    if (axes[axis].peeled != 0) fail("parallelize: loop {} is peeled for a team", axis);
    if (axes[axis].role != Role::Parallel) {
      fail("parallelize: the iterations of loop {} are not independent", axis);
    }
    for (const int other : stages_at({stage, axis})) {
      if (!stages_[other].fills_scratch()) {
        fail("parallelize: every thread of loop {} would write stage {}'s outputs", axis, other);
      }
    }
  }
  for (Axis& axis : axes) axis.is_threaded = true;
}

void Schedule::alternate_ends(int stage, int axis) {
  if (checked_axis("alternate_ends", stage, axis).role != Role::Parallel) {
    fail("alternate_ends: the iterations of loop {} are not independent", axis);
  }
  stages_[stage].axes[axis].alternates_ends = true;
}

void Schedule::partition(int stage, int axis) {
  stages_[stage].axes.at(axis).is_partitioned = true;
}

void Schedule::stream(int stage, int result) {
  if (stages_[stage].fills_scratch()) fail("stream: scratch memory is meant to stay in cache");
  stages_[stage].results.at(result).layout.may_stream = true;
}

void Schedule::prefetch(int stage, Prefetch element) {
  stages_[stage].prefetches.push_back(std::move(element));
}

void Schedule::lay_out(int stage, int result, const std::vector<int>& axis_order) {
  Result& found = stages_[stage].results.at(result);
  const graph::Shape& shape = graph()[found.tensor].shape;
  const Buffer buffer = found.layout.buffer;
  if (buffer.kind == Buffer::Kind::Scratch || !segment_->has_free_layout(buffer.position)) {
    fail("lay_out: the layout of {} is fixed", buffer_name(*this, buffer));
  }
  if (!graph::is_permutation(axis_order, static_cast<int>(shape.size()))) {
    fail("lay_out: {} is not a permutation of {} axes", bracketed(axis_order), shape.size());
  }
  found.layout.strides = dense_strides(shape, axis_order);
}

}  // namespace frit::schedule
