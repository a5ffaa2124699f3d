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
  /// The first level at which every guard has run: see `is_guard`.
  int after_guards = 0;
  /// For each node, whether a kernel that computes it could compute a reduction or a product behind
  /// it too.
  std::vector<bool> is_fusing;
  /// For each node, whether it is pointwise over a product, and a later kernel needs it.
  std::vector<bool> leaves_epilogue;
  /// The operands, by user and position, whose reductions or products the user's kernel cannot
  /// compute, and why.
  std::map<std::pair<graph::Value, int>, std::string_view> breaks;
};

/// One sweep forwards. A kernel can compute the reductions that it reads for as long as they all
/// have the same rows, and each element stays with its row; or else its products, for as long as it
/// is pointwise over them. A node for which that fails goes a level later.
/// So does one that `waits` for another: see `Storage`.
Levels assign_levels(const Example& example, const std::map<graph::Value, std::string>& forced,
                     const std::multimap<graph::Value, graph::Value>& waits);

}  // namespace frit::segment
