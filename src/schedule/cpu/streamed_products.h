#pragma once

#include <optional>

#include "schedule/ir/schedule.h"
#include "schedule/steps/product_tiles.h"
#include "schedule/steps/steps.h"

namespace frit::schedule {

/// The side on which the products have only a few lines, if there is one.
std::optional<Side> side_with_few_lines(const Schedule& schedule);

/// Products with a few lines on one side, as in decoding, on a CPU. They take as long as reading
/// the other operand does, so that is read once, from where it is, in the order that it lies.
class StreamedProducts {
 public:
  /// `stored` is the side along which the outputs are dense.
  StreamedProducts(Schedule& schedule, const Policy& policy, Side stored, Side few)
      : schedule_(schedule), policy_(policy), stored_(stored), few_(few) {}

  TileDepths tile();
  void add_stage(graph::Value product, TileDepths depths);

 private:
  bool runs_along_terms(graph::Value product) const;
  /// How many of the few lines a loop body has.
  int64_t lines_at_once() const;
  /// Of the long operand, in the example call.
  int64_t long_bytes(graph::Value product) const;

  /// Vectors of terms from several lines of each operand, whose lanes are added at the end.
  void add_dot_products(graph::Value product, TileDepths depths);
  /// Whole lines of the long operand, scaled and added to the tile.
  void add_scaled_lines(graph::Value product, TileDepths depths);

  Schedule& schedule_;
  const Policy& policy_;
  Side stored_;
  Side few_;
};

}  // namespace frit::schedule
