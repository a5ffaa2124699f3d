#include "schedule/ir/stage.h"

#include <algorithm>

#include "schedule/ir/segment.h"
#include "support/fail.h"
#include "support/match.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {

sym::Expr without_short_tiles(const sym::Expr& extent) {
  return sym::map_atoms(extent, [](const sym::Atom& atom) -> sym::Expr {
    if (!atom.varies()) return atom;
    if (atom.is_symbol()) return 0;  // A tile's extent is greatest in the first tile.
    const auto operands = atom.operands();
    if (atom.kind() == sym::Atom::Kind::Min && operands[0].varies() != operands[1].varies()) {
      return operands[operands[0].varies() ? 1 : 0];
    }
    const std::vector<sym::Expr> full = {without_short_tiles(operands[0]),
                                         without_short_tiles(operands[1])};
    return sym::apply(atom.kind(), full);
  });
}

void BufferLayout::fit_window() {
  const auto& [corner, extents, order] = window.value();
  strides = dense_strides(extents, order);
  origin = 0;
  for (size_t axis = 0; axis < corner.size(); ++axis)
    origin = origin - corner[axis] * strides[axis];
}

sym::Expr BufferLayout::scratch_bytes(const Target& target) const {
  const sym::Expr bytes = (sym::product(window.value().extents) + margin) * size_of(dtype);
  return sym::ceil_div(bytes, target.tuning.scratch_alignment) * target.tuning.scratch_alignment;
}

std::optional<graph::Op> Result::combiner() const {
  using Combiner = std::optional<graph::Op>;
  return match(
      kind, [](const Store&) { return Combiner(); },
      [](const Contract&) { return Combiner(graph::Op::Add); },
      [](const auto& other) { return Combiner(other.combiner); });
}

void Result::map_indices(const std::function<sym::Expr(const sym::Expr&)>& change) {
  for (sym::Expr& position : element.index) position = change(position);
  if (auto* contract = as<Contract>()) {
    for (sym::Expr& position : contract->factor.index) position = change(position);
  }
  for (sym::Expr& position : destination) position = change(position);
}

const Axis& Stage::vector_loop() const {
  const auto found = std::ranges::find(axes, Binding::Vector, &Axis::binding);
  ensure(found != axes.end(), "the stage has a vector loop");
  return *found;
}

bool Stage::counts_tiles(int axis) const {
  return std::ranges::any_of(
      axes, [&](const Axis& other) { return other.extent.contains(axes[axis].variable); });
}

sym::Expr Stage::in_first_copy(const sym::Expr& expr) const {
  sym::Substitution first;
  for (const Axis& axis : axes) {
    if (axis.binding == Binding::Unroll) first.set(axis.variable, 0);
  }
  return first(expr);
}

std::string binding_name(const Axis& axis) {
  const std::string divided = axis.is_threaded ? "threads" : axis.threads > 1 ? "team" : "";
  switch (axis.binding) {
    case Binding::Serial: return divided.empty() ? "serial" : divided;
    case Binding::Vector: return divided.empty() ? "vector" : divided + "+vector";
    case Binding::Unroll: return "unroll";
    case Binding::Matrix: return "mma";
  }
  unreachable();
}

}  // namespace frit::schedule
