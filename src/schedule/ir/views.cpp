#include "schedule/ir/views.h"

#include <utility>

#include "support/fail.h"
#include "support/match.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"

namespace frit::schedule {
namespace {

using graph::Shape;
using sym::Expr;

/// Axes from `first` up to `last`.
struct AxisRun {
  size_t first = 0;
  size_t last = 0;
};

/// The shortest runs at the starts of `from` and `to` that hold equally many elements, whatever the
/// symbols stand for; else all that is left of both.
void extend_to_match(const Shape& old_shape, AxisRun& from, const Shape& new_shape, AxisRun& to) {
  Expr left = 1;
  for (from.last = from.first; from.last < old_shape.size();) {
    left = left * old_shape[from.last++];
    Expr right = 1;
    for (to.last = to.first; right != left && to.last < new_shape.size();) {
      right = right * new_shape[to.last++];
    }
    if (right == left) return;
  }
  to.last = new_shape.size();
}

/// Works run by run, so that an axis which the reshape leaves alone keeps its index as it is.
Index through_reshape(const Shape& old_shape, const Shape& new_shape, const Index& index,
                      const sym::Scope& scope) {
  Index result(old_shape.size());
  for (AxisRun from, to; from.last < old_shape.size();) {
    from.first = from.last;
    to.first = to.last;
    extend_to_match(old_shape, from, new_shape, to);
    Expr flat;
    for (size_t axis = to.first; axis < to.last; ++axis) {
      if (new_shape[axis] != 1) flat = flat * new_shape[axis] + index[axis];
    }
    flat = sym::recombine(flat, scope);
    for (size_t axis = from.last - 1; axis > from.first; --axis) {
      sym::Division parts = sym::divide(flat, old_shape[axis], scope);
      result[axis] = std::move(parts.remainder);
      flat = std::move(parts.quotient);
    }
    if (old_shape[from.first] != 1) result[from.first] = flat;
  }
  return result;
}

Index through_broadcast(const Shape& from, const Shape& to, const Index& index,
                        const sym::Assumptions& assumptions) {
  Index result(from.size());
  const size_t added = to.size() - from.size();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    // The guards hold an axis to what it did in the example: it stretches, or it stays.
    const bool stays = assumptions.example(from[axis]) == assumptions.example(to[axis + added]);
    if (stays && from[axis] != 1) result[axis] = index[axis + added];
  }
  return result;
}

Index through_reindex(Index formulas, const Index& index, const sym::Scope& scope) {
  sym::Substitution at;
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    at.set({sym::Symbol::Role::Loop, axis}, index[axis]);
  }
  for (Expr& position : formulas) position = sym::simplify(at(position), scope);
  return formulas;
}

}  // namespace

Index index_in_operand(const graph::Graph& graph, const graph::Node& view, Index index,
                       const sym::Scope& scope) {
  const Shape& from = graph[view.operands[0]].shape;
  return match(
      view.operation,
      [&](const graph::Reshape&) { return through_reshape(from, view.shape, index, scope); },
      [&](const graph::Broadcast&) {
        return through_broadcast(from, view.shape, index, scope.assumptions());
      },
      [&](const graph::Permute& permute) {
        Index result(index.size());
        for (size_t axis = 0; axis < index.size(); ++axis) result[permute.axes[axis]] = index[axis];
        return result;
      },
      [&](const graph::Slice& slice) {
        Expr& position = index[slice.axis];
        position = slice.extent == 1 ? slice.start : slice.start + position * slice.step;
        return std::move(index);
      },
      [&](const graph::Unfold& unfold) {
        index[unfold.axis] = index[unfold.axis] * unfold.step + index.back() * unfold.dilation;
        index.pop_back();
        return std::move(index);
      },
      [&](const graph::Reindex& reindex) { return through_reindex(reindex.index, index, scope); },
      [](const auto&) -> Index { unreachable(); });
}

}  // namespace frit::schedule
