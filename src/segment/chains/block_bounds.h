#pragma once

#include "segment/chains/chain.h"

namespace frit::segment {

/// Adds a tensor with a bool for each block of each tile, which is false only if no element of
/// `condition` in that block is `value`. Comparisons of integers go by the bounds of their operands
/// in the block, so positions and document numbers cost one pass over each axis, and not over both.
///
///   i >= j    may be true where   max(i in the tile) >= min(j in the block)
Value may_be(Frame& frame, Value condition, bool value, graph::Matmul::Tile tile);

}  // namespace frit::segment
