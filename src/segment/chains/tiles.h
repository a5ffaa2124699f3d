#pragma once

#include <optional>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// What one row of a tile holds of a product's result.
struct ResultRow {
  DType dtype = DType::Float32;
  /// For a second product. A first has one block of columns.
  std::optional<Expr> width;
};

/// The tile for a chain with those rows and products. Nothing if none fits the target.
std::optional<graph::Matmul::Tile> choose_chain_tile(const Expr& rows,
                                                     const std::vector<ResultRow>& products,
                                                     const Example& example);

/// How many groups should share the tiles of a chain over [batch..., rows, columns], whose sums
/// over the rows are `width` wide in all. Nothing if so many that every thread has work would cost
/// more than they save.
std::optional<int64_t> count_row_groups(const Shape& shape, const Expr& width,
                                        const Example& example);

}  // namespace frit::segment
