#include "schedule/cpu/product_prefetches.h"

#include <array>
#include <utility>

#include "schedule/ir/access.h"
#include "support/target.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;

Expr in_first_copy(const Expr& position, const Stage& stage) {
  sym::Substitution first;
  for (const Axis& axis : stage.axes) {
    if (axis.binding == Binding::Unroll) first.set(axis.variable, 0);
  }
  return first(position);
}

/// The loops of stage 0 inside a tile that walk one side, innermost first.
std::vector<Axis> tile_loops(const Schedule& schedule, int stage, Side side) {
  const Index& index = schedule.product_index();
  const Expr& position = index[axis_of(side, static_cast<int>(index.size()))];
  std::vector<Axis> loops;
  for (const Axis& axis :
       std::span(schedule[0].axes).subspan(schedule[stage].anchor.value().depth)) {
    if (position.contains(axis.variable)) loops.insert(loops.begin(), axis);
  }
  return loops;
}

/// Sets those loops to the trips that reach the line `ahead` of the stage's first.
void move_to_line(const Schedule& schedule, int stage, Side side, int64_t ahead,
                  sym::Substitution& trips) {
  const Result& result = schedule[stage].results.front();
  const int axis = axis_of(side, static_cast<int>(result.destination.size()));
  Expr rest = in_first_copy(result.destination[axis], schedule[stage]) + ahead -
              result.window.value().corner[axis];
  const std::vector<Axis> loops = tile_loops(schedule, stage, side);
  for (const Axis& loop : loops) {
    const bool is_outermost = &loop == &loops.back();
    trips.set(loop.variable, is_outermost ? rest : sym::mod(rest, loop.extent));
    if (!is_outermost) rest = sym::floor_div(rest, loop.extent);
  }
}

}  // namespace

void prefetch_operand(Schedule& schedule, int stage, Element element, Side side, const Ahead& ahead,
                      std::optional<sym::Symbol> loop) {
  const auto rank = static_cast<int>(element.index.size());
  Expr& line = element.index[axis_of(side, rank)];
  Expr& term = element.index[axis_of(other(side), rank)];
  line = line + ahead.lines;
  term = term + ahead.terms;
  const Trace steps = trace(schedule.segment(), {}, std::array{std::move(element)},
                            schedule.scope_of_body(stage), Reductions::Opaque);
  schedule.prefetch(stage, {steps.uses.front().buffer.value(), steps.uses.front().offset, loop});
}

Element first_factor(const Schedule& schedule, int stage, Side side) {
  const Result& result = schedule[stage].results.front();
  Element element = side == Side::Rows ? result.element : result.factor.value();
  // The destination runs on where the operand repeats its last line.
  const int axis = axis_of(side, static_cast<int>(element.index.size()));
  element.index[axis] = result.destination[axis];
  for (Expr& position : element.index) position = in_first_copy(position, schedule[stage]);
  return element;
}

void prefetch_for_epilogue(Schedule& schedule, int stage, sym::Symbol loop, Side stored,
                           int64_t lines, int64_t width) {
  const std::vector<Axis> along = tile_loops(schedule, stage, stored);
  const std::vector<Axis> down = tile_loops(schedule, stage, other(stored));
  if (along.empty() || down.empty()) return;
  for (const Access& access : accesses(schedule, 0)) {
    if (access.buffer.kind == Buffer::Kind::Scratch || sym::has_lookup(access.offset) ||
        !access.offset.contains(down.front().variable) ||
        pattern_along(access.offset, along.front().variable) != Pattern::Dense) {
      continue;
    }
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t done = 0; done < width; done += kCacheLineBytes / access.element_bytes) {
        sym::Substitution trips;
        move_to_line(schedule, stage, other(stored), line, trips);
        move_to_line(schedule, stage, stored, done, trips);
        schedule.prefetch(stage, {access.buffer, trips(access.offset), loop});
      }
    }
  }
}

}  // namespace frit::schedule
