#pragma once

#include "graph/passes/rebuild.h"

namespace frit::graph {

bool has_complex_values(const Graph& graph);

/// The same program on real numbers. Each complex tensor gets a last axis of extent 2, which in an
/// output is innermost in memory.
///
///   complex64[s0, 8] = permute(z, [1, 0])       float32[s0, 8, 2] = permute(z, [1, 0, 2])
///
/// A complex scalar input becomes its real part, and the imaginary parts follow all the inputs.
/// No output is a view, since its base may have another dtype.
Rewritten as_pairs(const Graph& graph);

}  // namespace frit::graph
