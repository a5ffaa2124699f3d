#pragma once

#include <set>

#include "schedule/scheduler.h"

namespace frit::schedule {

/// The steps that schedulers are made of, in the order that they come. Each applies to the stages
/// that call for it, and heeds FRIT_DISABLE.
class Steps {
 public:
  Steps(Schedule& schedule, const Policy& policy) : schedule_(schedule), policy_(policy) {}

  /// Cancels reshapes, and sorts the loops by stride, unless they are those of a product.
  void arrange_loops();

  void cut_wide_cats();

  /// All the steps for products.
  void multiply();

  void tile_rows();
  void tile_transposes();
  /// For the stages that the two above left alone.
  void tile_streams();

  /// Nests stages in one another.
  void share_loops();
  /// Adds the stages that hold the tiles of transposes.
  void turn_tiles();
  /// Both of those, and between them adds the stages that hold repeated work.
  void share_and_hold();
  /// Adds a stage for each pass over the rows of reductions and scans.
  void add_passes(bool keep_values);

  /// Merges loops; binds them to lanes and threads; partitions them; prefetches and streams.
  void bind_loops();

  /// On a GPU: adds the passes, and the stages that hold the rows which several of them read.
  void add_team_passes();
  /// On a GPU: merges loops; binds them to lanes, to a team's threads and to the grid.
  void bind_teams();

 private:
  bool enables(Feature feature) const { return policy_.options.enables(feature); }
  void arrange_loops(int stage);
  void hold_repeated_work_from(int first);

  Schedule& schedule_;
  const Policy& policy_;
  std::set<int> tiled_;
  std::set<int> transposed_;
  /// Sharing loops would put these stages back into one function.
  std::set<int> parts_of_cats_;
  /// The loops with which the inside of a tile begins.
  std::set<sym::Symbol> inside_tiles_;
};

}  // namespace frit::schedule
