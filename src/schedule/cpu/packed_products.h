#pragma once

#include <optional>

#include "schedule/ir/named_loops.h"
#include "schedule/ir/schedule.h"
#include "schedule/steps/product_tiles.h"
#include "schedule/steps/steps.h"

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
  PackedProducts(Schedule& schedule, const Policy& policy, Side stored);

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

  /// The loops over the terms, outermost first.
  struct TermLoops {
    /// Absent if there is one block.
    std::optional<NamedLoops::Loop> block;
    NamedLoops::Loop step;
    NamedLoops::Loop unrolled;
  };

  Side vector_side() const;
  Registers registers_for(graph::Value product) const;
  /// What one line of every product's panels takes.
  sym::Expr packed_line_bytes() const;
  int64_t widest_band(const Registers& registers) const;
  /// Each trip of the loop over the terms reads `trip_bytes` of the band.
  TermLoops split_terms(NamedLoops& loops, int64_t trip_bytes);
  void prefetch_next_strip(NamedLoops& loops, NamedLoops::Loop panel, NamedLoops::Loop step,
                           int64_t lines);

  Schedule& schedule_;
  const Policy& policy_;
  std::vector<graph::Value> products_;
  Side stored_;
  /// The side that vectors run along.
  Side across_;
  /// Whether a band's panels are packed whole, for all its tiles. If not, each tile packs a block
  /// at a time.
  bool keeps_panels_ = false;
};

}  // namespace frit::schedule
