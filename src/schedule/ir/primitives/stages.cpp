// The primitives that put one stage inside another.

#include <algorithm>
#include <utility>

#include "schedule/ir/schedule.h"
#include "support/fail.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// The summands of `position` that vary, and only with the loops of `outer`.
Expr part_fixed_by(const sym::Scope& outer, const Expr& position) {
  Expr fixed;
  for (const auto& [varying, coefficient] : sym::summands(position)) {
    bool is_fixed = varying != 1 && !sym::has_lookup(varying);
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

/// The axes of the index in the order of the innermost loop that walks each.
std::vector<int> walking_order(const Reading& reading) {
  std::vector<int> order = natural_order(reading.index.size());
  std::ranges::stable_sort(
      order, {}, [&](int axis) { return reading.scope.innermost_loop(reading.index[axis]); });
  return order;
}

/// The window on the operand of a reduction that a window on its result needs.
Window operand_window(Window window, const graph::Reduce& reduce, const graph::Shape& operand) {
  for (const int axis : reduce.axes) {
    const bool is_blocked = reduce.blocks && reduce.blocks->axis == axis;
    window.corner[axis] = is_blocked ? window.corner[axis] * reduce.blocks->size : 0;
    window.extents[axis] = is_blocked ? window.extents[axis] * reduce.blocks->size : operand[axis];
  }
  return window;
}

/// `node` is a reduction, a scan or a matmul, whose factor is left to the caller.
Result::Kind kind_that_computes(const graph::Node& node) {
  if (const auto* reduce = node.as<graph::Reduce>())
    return Result::Reduce{reduce->combiner, reduce->form};
  if (const auto* scan = node.as<graph::Scan>()) return Result::Scan{scan->combiner, scan->axis};
  return Result::Contract{};
}

bool cover_the_same(const Window& a, const Window& b) {
  return a.corner == b.corner && a.extents == b.extents;
}

}  // namespace

int Schedule::cut(int stage, int axis, const Expr& point) {
  const Expr extent = plain_axis("cut", stage, axis).extent;
  const auto is_tiled = [](const Axis& loop) { return loop.extent.varies(); };
  if (stages_[stage].anchor || hosts_stages(stage) ||
      stages_[stage].axes[axis].role != Role::Parallel ||
      std::ranges::any_of(stages_[stage].axes, is_tiled)) {
    fail("cut: stage {} is not a separate nest of whole, parallel loops", stage);
  }
  if (point.varies() || !assumptions_->holds(sym::min(point, extent - point) - 1)) {
    fail("cut: {} is not inside loop {}", point, axis);
  }
  Stage rest = stages_[stage];
  stages_[stage].axes[axis].extent = point;
  rest.axes[axis].extent = extent - point;
  sym::Substitution rename;
  for (int k = 0; k < rest.rank(); ++k) {
    const sym::Symbol fresh = new_variable();
    rename.set(std::exchange(rest.axes[k].variable, fresh), fresh + (k == axis ? point : 0));
  }
  for (Result& result : rest.results) {
    for (Expr& position : result.destination) position = rename(position);
    result.element.index = result.destination;
  }
  stages_.push_back(std::move(rest));
  return stage_count() - 1;
}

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
      hosts_stages(stage)) {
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

std::vector<Index> Schedule::indices_read(int stage, graph::Value value) const {
  // Put in memory, even a view or a cat shows in the trace.
  std::map<graph::Value, Placement> memory = held_for(stage);
  memory.try_emplace(value, Placement{{}, graph::Shape(graph()[value].shape.size())});
  std::vector<Index> indices;
  for (const Use& use : trace(stage, scope_of_body(stage), Reductions::Opaque, memory).uses) {
    if (use.value == value) indices.push_back(use.index);
  }
  return indices;
}

std::optional<Window> Schedule::window(graph::Value value, Anchor anchor) const {
  return window(value, stages_within(anchor), anchor);
}

std::optional<Window> Schedule::window(graph::Value value, const std::vector<int>& readers,
                                       Anchor anchor) const {
  std::vector<Reading> readings;
  for (const int stage : readers) {
    if (held_for(stage).contains(value)) continue;
    const sym::Scope scope = scope_of_body(stage);
    for (Index& index : indices_read(stage, value)) readings.push_back({std::move(index), scope});
  }
  if (readings.empty()) return std::nullopt;

  // An axis that the outer loops do not move along is held whole, as is that of a scan.
  const graph::Shape& shape = graph()[value].shape;
  const sym::Scope outer = scope_at(anchor);
  const auto* scan = graph()[value].as<graph::Scan>();
  Window result{Index(shape.size()), shape, walking_order(readings.front())};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Expr& first = readings.front().index[axis];
    const Expr fixed = part_fixed_by(outer, first);
    if (fixed == 0 || (scan != nullptr && scan->axis == axis)) continue;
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
  if (anchor.depth < 0 || anchor.depth > stages_[anchor.stage].rank()) {
    fail<Error::Kind::Index>("compute_at: there are not {} loops, but {}", anchor.depth,
                             stages_[anchor.stage].rank());
  }
  for (int axis = 0; axis < anchor.depth; ++axis) {
    if (stages_[anchor.stage].axes[axis].binding != Binding::Serial) {
      fail("compute_at: loop {} is vectorised or unrolled", axis);
    }
  }
  const std::optional<Window> part = window(value, anchor);
  if (!part) {
    fail("compute_at: the loops inside that place do not compute {}, or not one box of it", value);
  }
  for (const int reader : stages_within(anchor)) stages_[reader].sources.push_back(stage_count());

  const graph::Node& node = graph()[value];
  const sym::Scope outer = scope_at(anchor);
  graph::Shape extents;
  for (int axis = 0; axis < node.rank(); ++axis) {
    extents.push_back(outer.min(part->extents[axis], node.shape[axis] - part->corner[axis]));
  }
  Stage stage{.anchor = anchor};
  const auto* scan = node.as<graph::Scan>();
  Index destination =
      add_axes(stage, extents, scan != nullptr ? std::optional(scan->axis) : std::nullopt);
  for (int axis = 0; axis < node.rank(); ++axis) {
    destination[axis] = destination[axis] + part->corner[axis];
  }

  Element element{node.is<graph::Reduce, graph::Scan>() ? node.operands[0] : value, destination};
  if (const auto* reduce = node.as<graph::Reduce>()) {
    for (const int axis : reduce->axes) {
      const Expr& whole = graph()[element.value].shape[axis];
      const bool is_blocked = reduce->blocks && reduce->blocks->axis == axis;
      const Expr size = is_blocked ? reduce->blocks->size : whole;
      const Expr start = is_blocked ? destination[axis] * size : 0;
      const Expr extent = sym::exact_quotient(whole, size) ? size : sym::min(size, whole - start);
      stage.axes.push_back({new_variable(), extent, Role::Reduced});
      element.index[axis] = start + stage.axes.back().variable;
    }
  }
  add_scratch_result(stage, value, std::move(element), std::move(destination), *part);
  stages_.push_back(std::move(stage));
  return stage_count() - 1;
}

Result& Schedule::add_scratch_result(Stage& stage, graph::Value tensor, Element element,
                                     Index destination, Window window) {
  const graph::Node& node = graph()[tensor];
  Result& result =
      stage.results.emplace_back(Result{tensor, std::move(element), std::move(destination)});
  result.layout.buffer = {Buffer::Kind::Scratch, scratch_count_++};
  result.layout.dtype = node.dtype;
  result.layout.window = std::move(window);
  result.layout.fit_window();
  if (result.element.value != tensor) result.kind = kind_that_computes(node);
  return result;
}

bool Schedule::compute_with(graph::Value value, int stage) {
  const Result first = stages_[stage].results.front();
  const auto* reduce = graph()[first.tensor].as<graph::Reduce>();
  if (reduce == nullptr) return false;
  std::vector<int> readers = stages_within(stages_[stage].anchor.value());
  std::erase_if(readers,
                [&](int other) { return std::ranges::count(stages_[other].sources, stage) == 0; });
  const std::optional<Window> part = window(value, readers, stages_[stage].anchor.value());
  if (!part) return false;

  const graph::Node& node = graph()[value];
  const graph::Shape& domain = graph()[first.element.value].shape;
  if (const auto* other = node.as<graph::Reduce>()) {
    if (other->axes != reduce->axes || other->blocks != reduce->blocks ||
        graph()[node.operands[0]].shape != domain ||
        !cover_the_same(*part, first.layout.window.value())) {
      return false;
    }
    add_scratch_result(stages_[stage], value, {node.operands[0], first.element.index},
                       first.destination, *part);
    return true;
  }
  if (node.shape != domain || node.is<graph::Scan>() ||
      !cover_the_same(*part, operand_window(first.layout.window.value(), *reduce, domain))) {
    return false;
  }
  add_scratch_result(stages_[stage], value, {value, first.element.index}, first.element.index,
                     *part);
  return true;
}

void Schedule::spread_at(Value broadcast, Anchor anchor) {
  const int stage = anchor.stage;
  const std::vector<Index> indices = indices_read(stage, broadcast);
  if (indices.size() != 1 || std::ranges::any_of(indices[0], sym::has_lookup)) return;
  const graph::Shape& shape = graph()[broadcast].shape;
  const sym::Scope outer = scope_at(anchor);
  const std::span<const Axis> inside = std::span(stages_[stage].axes).subspan(anchor.depth);
  graph::Shape narrow = graph()[graph()[broadcast].operands[0]].shape;
  narrow.insert(narrow.begin(), indices[0].size() - narrow.size(), 1);

  Window window{indices[0], graph::Shape(narrow.size(), 1)};
  Stage table{.anchor = anchor};
  Index element = window.corner;
  for (const Axis& loop : inside.last(2)) {
    const auto axis = std::ranges::find(indices[0], Expr(loop.variable)) - indices[0].begin();
    if (axis == std::ssize(narrow) || loop.extent != shape[axis]) return;
    window.corner[axis] = 0;
    window.extents[axis] = loop.extent;
    window.order.push_back(static_cast<int>(axis));
    element[axis] = table.axes.emplace_back(Axis{new_variable(), loop.extent}).variable;
  }
  std::vector<int> repeated;
  for (int axis = 0; axis < std::ssize(narrow); ++axis) {
    if (std::ranges::count(window.order, axis) != 0) continue;
    window.order.insert(window.order.begin(), axis);
    const auto moves = [&](const Axis& loop) { return element[axis].contains(loop.variable); };
    if (narrow[axis] != 1) {
      // In a piece of a cat, the outer loops also reach positions that the tensor lacks.
      if (std::ranges::any_of(inside, moves) || !outer.proves(element[axis]) ||
          !outer.proves(shape[axis] - 1 - element[axis]))
        return;
      continue;
    }
    element[axis] = window.corner[axis] = 0;
    repeated.push_back(axis);
  }
  table.sources = stages_[stage].sources;
  std::erase_if(table.sources, [&](int source) { return stages_[source].anchor == anchor; });
  BufferLayout& layout =
      add_scratch_result(table, broadcast, {broadcast, element}, element, window).layout;
  for (const int axis : repeated) layout.strides[axis] = 0;
  stages_[stage].sources.push_back(stage_count());
  stages_.push_back(std::move(table));
}

bool Schedule::scan_in_tiles(int stage, int64_t tile) {
  const Anchor place = stages_[stage].anchor.value();
  const Value tensor = stages_[stage].results.front().tensor;
  const int along = std::get<Result::Scan>(stages_[stage].results.front().kind).axis;
  const std::vector<Axis>& loops = stages_[place.stage].axes;
  if (place.depth == std::ssize(loops) || loops[place.depth].role != Role::Parallel ||
      loops[place.depth].extent != graph()[tensor].shape[along] || hosts_stages(stage))
    return false;
  const Expr position = loops[place.depth].variable;
  for (const int other : stages_within(place)) {
    const auto is_elsewhere = [&](const Index& index) {
      return other != place.stage || index[along] != position;
    };
    if (other != stage && std::ranges::any_of(indices_read(other, tensor), is_elsewhere))
      return false;
  }

  split(place.stage, place.depth, tile);
  Axis& tiles = stages_[place.stage].axes[place.depth];
  tiles.role = Role::Sequential;
  const Expr first = tiles.variable * Expr(tile);
  Stage& scan = stages_[stage];
  scan.anchor = {place.stage, place.depth + 1};
  Axis& steps = *std::ranges::find(scan.axes, Role::Sequential, &Axis::role);
  steps.extent = stages_[place.stage].axes[place.depth + 1].extent;
  Result& result = scan.results.front();
  result.map_indices(sym::Substitution(steps.variable, first + steps.variable));
  result.layout.window.value().corner[along] = first;
  result.layout.window.value().extents[along] = tile;
  result.layout.fit_window();
  std::get<Result::Scan>(result.kind).resumes = true;
  return true;
}

void Schedule::round_up(int stage, int axis, int64_t multiple) {
  Axis& loop = plain_axis("round_up", stage, axis);
  if (sym::exact_quotient(loop.extent, multiple)) return;
  Result& result = stages_[stage].results.front();
  const auto walked = std::ranges::find_if(
      result.destination, [&](const Expr& position) { return position.contains(loop.variable); });
  const auto along = walked - result.destination.begin();
  if (!result.layout.window || !(result.is<Result::Store>() || result.is<Result::Contract>()) ||
      stages_[stage].results.size() != 1 || walked == result.destination.end() ||
      *walked != result.layout.window->corner[along] + loop.variable) {
    fail("round_up: loop {} is not a whole axis of a copy or a product in scratch memory", axis);
  }
  if (sym::is_multiple(loop.extent, multiple)) {
    loop.extent = sym::floor_div(loop.extent, multiple) * multiple;
    return;
  }
  Expr& room = result.layout.window->extents[along];
  room = sym::ceil_div(room, multiple) * multiple;
  result.layout.fit_window();
  const Index destination = result.destination;
  result.map_indices(sym::Substitution(loop.variable, sym::min(loop.variable, loop.extent - 1)));
  result.destination = destination;
  loop.extent = sym::ceil_div(loop.extent, multiple) * multiple;
}

}  // namespace frit::schedule
