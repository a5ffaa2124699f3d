#pragma once

#include <vector>

namespace frit {

/// All the ranks of a job, as a grid.
struct Mesh {
  std::vector<int> shape;
  /// In row-major order.
  std::vector<int> ranks;

  friend bool operator==(const Mesh&, const Mesh&) = default;
};

/// For each axis of a tensor, the axes of the mesh that cut it into equal blocks, outermost first.
/// The tensor is replicated along the mesh's other axes. On a mesh of 2 x 3:
///
///   {{}, {}}        every rank has all of a [12, 6]
///   {{1}, {0}}      each has a [4, 3]
///   {{0, 1}, {}}    each has a [2, 6], in the order of the ranks in the mesh
using Sharding = std::vector<std::vector<int>>;

}  // namespace frit
