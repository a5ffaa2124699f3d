#include "schedule/steps/cancel_reshapes.h"

#include <optional>

#include "schedule/ir/access.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;

struct Factoring {
  int axis = 0;
  Expr factor;
};

/// In `(c*i + ...) / d`, every `d / c` iterations of `i` add one to the quotient.
std::optional<Factoring> factoring_for(const sym::Atom& division, const Schedule& schedule,
                                       Anchor place) {
  for (int axis = place.depth; axis < schedule[place.stage].rank(); ++axis) {
    const Axis& loop = schedule[place.stage].axes[axis];
    const std::optional<sym::Linear> line = sym::as_linear(division.operands()[0], loop.variable);
    if (!line || line->slope.varies() || loop.role == Role::Sequential) continue;
    const Expr step = schedule.example(line->slope) < 0 ? -line->slope : line->slope;
    const std::optional<Expr> period = sym::exact_quotient(division.operands()[1], step);
    if (period && *period != 1 && *period != loop.extent &&
        sym::exact_quotient(loop.extent, *period)) {
      return Factoring{axis, *period};
    }
  }
  return std::nullopt;
}

/// `arithmetic` gives the expressions to simplify, as the loops now stand.
void factor_loops(Schedule& schedule, Anchor place, const auto& arithmetic) {
  while (true) {
    std::optional<Factoring> found;
    for (const Expr& expr : arithmetic()) {
      sym::for_each_atom(expr, [&](const sym::Atom& atom) {
        if (!found && atom.is_division() && atom.varies())
          found = factoring_for(atom, schedule, place);
      });
    }
    if (!found) return;
    schedule.split(place.stage, found->axis, found->factor);
  }
}

}  // namespace

void cancel_reshapes(Schedule& schedule, Anchor place) {
  factor_loops(schedule, place, [&] { return index_arithmetic(schedule, place.stage); });
}

void cancel_reshapes(Schedule& schedule, int stage, graph::Value from) {
  factor_loops(schedule, {stage, 0}, [&] {
    std::vector<Expr> positions;
    for (const Index& index : schedule.indices_read(stage, from)) {
      positions.insert(positions.end(), index.begin(), index.end());
    }
    return positions;
  });
}

}  // namespace frit::schedule
