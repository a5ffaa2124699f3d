#pragma once

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::reference {

/// What a collective gives to `rank`, as a graph whose one input is every rank's `operand`,
/// stacked.
graph::Graph share_of(const graph::Collective& collective, const ArrayView& operand, int rank);

}  // namespace frit::reference
