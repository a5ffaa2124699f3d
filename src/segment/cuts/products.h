#pragma once

#include <map>
#include <string>
#include <vector>

#include "segment/cuts/piece.h"

// What segmenting does about matrix products. `assign_levels` follows their epilogues.

namespace frit::segment {

/// The tensors that must be in memory because a product reads them, each with the reason. A product
/// reads an element once for every tile, so only views and casts may lie between it and memory.
std::map<graph::Value, std::string> stored_operands(const graph::Graph& graph);

/// The results of `piece`, grouped into kernels: first those that need none of its products, and
/// then a group for each product, or for several that share an epilogue.
std::vector<std::vector<Piece::Result>> group_by_product(const Piece& piece);

}  // namespace frit::segment
