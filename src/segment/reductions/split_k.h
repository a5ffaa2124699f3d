#pragma once

#include <optional>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// Threads divide the result of a GEMM. If that is too small for them and K is long, this adds a
/// batch of GEMMs over blocks of K, and a sum of their results. The blocks depend on the shape
/// alone, so the result is the same for any number of threads.
///
///   a[m, 8192] @ b[8192, n]      is      sum(a[16, m, 512] @ b[16, 512, n], axis 0)
std::optional<Value> add_with_k_split(Graph& graph, const graph::Matmul& matmul,
                                      const std::vector<Value>& operands, const Example& example);

}  // namespace frit::segment
