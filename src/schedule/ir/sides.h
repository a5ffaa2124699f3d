#pragma once

#include <cstdint>

namespace frit::schedule {

/// The two axes of a matrix product. Each belongs to one operand: the rows to the first, and the
/// columns to the second. A *line* is a row or a column, and each operand's lines run along the
/// *terms* that are summed.
enum class Side : uint8_t { Rows, Columns };

constexpr Side other(Side side) { return side == Side::Rows ? Side::Columns : Side::Rows; }

/// Its axis in a product, or in its operand, of that rank.
constexpr int axis_of(Side side, int rank) { return rank - (side == Side::Rows ? 2 : 1); }

/// How a packed copy of an operand lies: panel by panel, and in a panel term by term.
struct Panels {
  /// In lines. With 1, the copy is a plain matrix.
  int64_t width = 1;
  /// Whether halves become float32.
  bool widens = false;
};

}  // namespace frit::schedule
