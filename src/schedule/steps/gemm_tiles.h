#pragma once

#include <cstdint>
#include <vector>

#include "schedule/ir/schedule.h"

// What any GEMM scheduler does, whatever its target. Stage 0 of such a schedule stores every
// output, and starts with the loops of the products: batch, M and N.

namespace frit::schedule {

std::vector<graph::Value> products_in(const graph::Graph& graph);

/// A, whose dtype B shares, and whose last extent is K.
inline const graph::Node& operand_a(const graph::Graph& graph, graph::Value product) {
  return graph[graph[product].operands[0]];
}

/// The loops of stage 0 that walk M, or N, outermost first. It skips the first `depth` loops.
std::vector<Axis> loops_along(const Schedule& schedule, GemmAxis which, int depth = 0);

/// M or N.
const sym::Expr& extent_of(const Schedule& schedule, GemmAxis which);

/// Of the loads in the trace of an operand's element, the one from the most memory.
const Use& main_load(const Trace& operand, const Schedule& schedule);

/// How an operand of a product lies in the memory of its main load.
struct OperandLayout {
  /// Several elements may come from one in memory, as nibbles do.
  bool is_dense_along_k = false;
  /// Along its M or N.
  bool is_dense_across_k = false;
  /// Whether it is more than a view of that memory.
  bool is_computed = false;
  /// Whether an index that changes along K is looked up, as in a table of levels.
  bool has_table = false;
  /// About how much of that memory an element takes.
  int64_t element_bits = 0;
  /// Each run of this many values of k is computed alike, as a group with one scale is. It divides
  /// K.
  int64_t k_period = 1;
};

/// The layout of A for M, or of B for N.
OperandLayout layout_of(const Schedule& schedule, graph::Value product, GemmAxis which);

/// Moves innermost the axis along which the outputs are contiguous, and returns it. With `cancels`,
/// its loop is factored for the epilogue's reshapes; the other loops divide once for a whole row.
/// Outputs whose layout is free then follow the loops.
///
///   [b*t, h*d] to [b, h, t, d]       loops [b*t, h*d] become [b*t, h, d]
GemmAxis arrange_product_loops(Schedule& schedule, bool cancels);

/// How M, or N, is tiled.
struct TileEdge {
  GemmAxis which = GemmAxis::M;
  int64_t most = 1;
  /// It is a multiple of this, as far as the epilogue's factors allow.
  int64_t unit = 1;
};

/// Places in stage 0, as the number of loops outside them.
struct TileDepths {
  /// A band is the tiles that have the same part of the outer axis.
  int band = 0;
  int tile = 0;
};

/// Tiles the arranged loops, so that a tile is a box of the products. An extent that is known gets
/// tiles of about one size, and an even number of them.
///
///   [m, h, 64], N outer       becomes  [h / 4, m / 96, 96, 4, 64]
TileDepths tile_products(Schedule& schedule, TileEdge outer, TileEdge inner);

/// The size of the fewest equal parts of `extent`, each a multiple of `unit` and at most `most`.
int64_t balanced_part(int64_t extent, int64_t most, int64_t unit);

}  // namespace frit::schedule
