#include "schedule/ir/stage.h"

#include "schedule/ir/segment.h"
#include "support/fail.h"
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

Placement Window::placement(Buffer buffer) const {
  Placement result{buffer, dense_strides(extents, order)};
  for (size_t axis = 0; axis < corner.size(); ++axis) {
    result.origin = result.origin - corner[axis] * result.strides[axis];
  }
  return result;
}

sym::Expr Result::scratch_bytes(const graph::Graph& graph, const Target& target) const {
  const sym::Expr elements = sym::product(window.value().extents) + margin;
  const sym::Expr bytes = elements * size_of(stored_dtype(graph));
  return sym::ceil_div(bytes, scratch_granule(target)) * scratch_granule(target);
}

void Result::map_indices(const std::function<sym::Expr(const sym::Expr&)>& change) {
  for (sym::Expr& position : element.index) position = change(position);
  if (factor) {
    for (sym::Expr& position : factor->index) position = change(position);
  }
  for (sym::Expr& position : destination) position = change(position);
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
