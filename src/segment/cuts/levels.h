#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// The earliest kernel in which each node can be computed.
struct Levels {
  std::vector<int> of;
  /// For each node, the last level of its run of nodes.
  std::vector<int> run_ends;
  /// The first level at which every node that `blocks_writes` has run.
  int after_checks = 0;
  /// For each node, whether a kernel that computes it could compute a reduction or a matmul behind
  /// it too.
  std::vector<bool> is_fusing;
  /// For each node, whether it is pointwise over a matmul, and a later kernel needs it.
  std::vector<bool> leaves_epilogue;
  /// The operands, by user and position, whose reductions or matmuls the user's kernel cannot
  /// compute, and why.
  std::map<std::pair<Value, int>, std::string_view> breaks;
};

/// One sweep forwards. A kernel can compute the reductions that it reads for as long as they all
/// have the same rows, and each element stays with its row; or else its matmuls, for as long as it
/// is pointwise over them. A node for which that fails goes a level later. So does one that reads a
/// `forced` cut, or that `waits` for another: see `Storage`.
///
///   x[8, 64]                       level   pending reductions
///   m = max(x, axis 1)               0     the 8 rows of x
///   e = exp(x - broadcast(m))        0     the same rows
///   y = e / broadcast(sum(e, 1))     0     the same rows, so one kernel does both reductions
///   z = sum(y, axis 0)               1     the 64 columns; `breaks` has the edge from y to z
Levels assign_levels(const Example& example, const std::map<Value, std::string>& forced,
                     const std::multimap<Value, Value>& waits);

}  // namespace frit::segment
