#pragma once

#include <cstdint>
#include <vector>

#include "schedule/ir/schedule.h"
#include "schedule/steps/gemm/operand_layout.h"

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
