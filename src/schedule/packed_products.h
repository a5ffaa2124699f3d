#pragma once

#include "schedule/product_tiles.h"
#include "support/target.h"

namespace frit::schedule {

/// Products that use each element of an operand many times, on a CPU. Vectors run along one side,
/// whose operand is packed into panels. A strip of the other side, a few lines wide, multiplies one
/// panel after another, with the sums in registers, while a block of panels stays in the core's
/// cache.
///
///   for each band of columns:  pack its panels
///     for each tile of rows:
///       for each block of terms, strip of rows, panel, term:  sums += broadcast * vectors
///       epilogue
class PackedProducts {
 public:
  /// `stored` is the side along which the outputs are dense.
  PackedProducts(Schedule& schedule, const Target& target, Side stored);

  TileDepths tile();
  void add_stage(graph::Value product, TileDepths depths);

 private:
  /// The sums that are in registers together.
  struct Registers {
    int lanes = 0;
    int64_t vectors = 0;
    int64_t lines = 0;

    int64_t width() const { return lanes * vectors; }
  };

  Side vector_side(Side stored) const;
  Registers registers_for(graph::Value product) const;
  /// What one line of every product's panels takes.
  sym::Expr packed_line_bytes() const;

  Schedule& schedule_;
  const Target& target_;
  std::vector<graph::Value> products_;
  Side across_;
  /// Whether a band's panels are packed whole, for all its tiles. If not, each tile packs a block
  /// at a time.
  bool keeps_panels_ = false;
};

}  // namespace frit::schedule
