#include "segment/places/view_index.h"

#include <utility>

#include "schedule/ir/segment.h"
#include "schedule/ir/views.h"
#include "symbolic/polynomial.h"

namespace frit::segment {

Shape row_major_strides(const Shape& shape) {
  return schedule::dense_strides(shape, schedule::natural_order(shape.size()));
}

ViewIndex::ViewIndex(const Shape& shape, sym::Assumptions& assumptions) : scope_(assumptions) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const sym::Symbol variable{sym::Symbol::Role::Loop, axis};
    scope_ = scope_.with_loop({variable, 0, shape[axis]});
    index_.push_back(shape[axis] == 1 ? Expr(0) : variable);
  }
}

void ViewIndex::step_back(const Graph& graph, const Node& view) {
  index_ = schedule::index_in_operand(graph, view, std::move(index_), scope_);
}

bool ViewIndex::suits_any_layout() const {
  for (const Expr& position : index_) {
    for (const auto& [varying, coefficient] : sym::summands(position)) {
      if (varying == 1) continue;
      if (!varying.as_symbol() || !scope_.assumptions().holds(coefficient)) return false;
    }
  }
  return true;
}

std::optional<Strided> ViewIndex::within(const Strided& base) const {
  Strided view{{}, schedule::Placement{{}, base.strides, base.offset}.offset(index_, scope_)};
  for (const sym::LoopRange& loop : scope_.loops()) {
    const std::optional<sym::Linear> line = sym::as_linear(view.offset, loop.variable);
    if (!line || line->slope.varies()) return std::nullopt;
    view.strides.push_back(line->slope);
    view.offset = line->rest;
  }
  return view;
}

}  // namespace frit::segment
