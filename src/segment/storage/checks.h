#pragma once

#include <set>

#include "graph/passes/rebuild.h"
#include "segment/example.h"

namespace frit::segment {

/// Ensures that every error of a graph is raised, and before the caller's memory is written.
///
/// A kernel tests the indices, divisors and conditions of the elements that it computes. That is
/// enough for a node that is computed in full, or a dynamic slice that is computed at all, in a
/// call that updates no input. Otherwise:
///   - A condition, a divisor or a start that the host can work out is left as a check that
///     nothing uses, which the plan makes before its first step.
///   - A check that shares data with a kernel joins it: `x` becomes `where(check(x > 0), x, x)`.
///   - Any other test gets a *probe*: a kernel's result that nothing reads. It comes before every
///     write into an input that it is not itself computed from.
///
///   table[rows][0]      only row 0 is gathered, and a probe tests all of `rows`
///   w -= table[rows]    a probe tests `rows`, a kernel before the one that writes `w`
///
/// What only an error needed is dropped. `temporaries` are the positions of the inputs that are not
/// the caller's memory, as in the body of a loop.
graph::Rewritten place_checks(const Example& example, const std::set<int>& temporaries);

/// In such a graph, whether a later write into an input must wait for `node`: a probe, or a loop
/// that can fail.
bool blocks_writes(const Graph& graph, const Node& node);

}  // namespace frit::segment
