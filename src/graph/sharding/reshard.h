#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "frit/ranks/mesh.h"
#include "graph/graph.h"

namespace frit::graph {

/// This rank's part of a tensor.
struct Shard {
  Value value;
  Sharding sharding;
  /// The mesh axes along which the ranks' parts have yet to be combined.
  std::vector<int> partial;
  ops::Combine combiner = ops::Combine::Sum;
};

/// Into how many blocks those axes of the mesh cut an axis.
int block_count(const Mesh& mesh, std::span<const int> mesh_axes);

/// Adds to one rank's graph the collectives and slices that change a sharding.
///
///   from           to             by
///   partial        replicated     all_reduce
///   partial        sharded        reduce_scatter
///   sharded        replicated     all_gather
///   sharded        another axis   all_to_all
///   replicated     sharded        a slice
class Resharder {
 public:
  Resharder(Graph& graph, const Mesh& mesh, int rank);

  Value reshard(Shard shard, const Sharding& wanted);

  /// The extent of one block. An error is raised, now or in a call, if there is a remainder.
  sym::Expr divide(const sym::Expr& extent, int blocks);
  /// Makes a call raise `message` unless `difference` is zero.
  void require_zero(const sym::Expr& difference, const std::string& message);

  /// The value that `x`, a scalar, has on the first rank.
  Value from_first_rank(Value x);

 private:
  /// Each of these takes one step towards `wanted`, if it can.
  bool cut_further(Shard& shard, const Sharding& wanted);
  bool combine(Shard& shard, const Sharding& wanted);
  bool exchange(Shard& shard, const Sharding& wanted);
  bool gather(Shard& shard, const Sharding& wanted);

  Value collective(CollectiveKind kind, int mesh_axis, Value x,
                   std::optional<ops::Combine> combiner = std::nullopt);
  Value move_axis(Value x, int from, int to);

  Graph& graph_;
  const Mesh& mesh_;
  /// This rank's, in the mesh.
  std::vector<int> coordinates_;
  std::set<sym::Expr> required_;
};

}  // namespace frit::graph
