#pragma once

#include <map>
#include <optional>
#include <vector>

#include "frit/ranks/mesh.h"
#include "graph/passes/rebuild.h"

namespace frit::graph {

/// What the user has said about how a graph's tensors are divided.
struct Annotations {
  Mesh mesh;
  std::map<Value, Sharding> shardings;
};

/// For each symbol of `graph`, its global value divided by its value in a rank's part.
std::vector<int64_t> symbol_scales(const Graph& graph, const Annotations& annotations);

struct Partitioned {
  Rewritten part;
  /// For each output.
  std::vector<Sharding> shardings;
};

/// The part of `global` that one rank computes, from its shards of the inputs.
///
/// A sweep backwards gives each node the sharding that all its readers want, if they agree. A sweep
/// forwards then cuts each node as its operands are cut, or else as is wanted of it:
///
///   a[m, k] and b[k, n], both cut along k       on 4 ranks, a[m, k / 4] and b[k / 4, n]
///   t = matmul(a, b)                            t = reduce_scatter(matmul(a, b))
///   y = t + bias, cut along m                   y = t + bias, which is [m / 4, n]
///
/// All the ranks use the first one's `seed`, so a replicated tensor is the same on each.
Partitioned partition(const Graph& global, const Annotations& annotations, int rank,
                      std::optional<Value> seed);

}  // namespace frit::graph
