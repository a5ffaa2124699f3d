#pragma once

#include <set>
#include <string_view>

#include "schedule/ir/schedule.h"
#include "schedule/steps/transposes.h"

namespace frit::schedule {

/// What a scheduler has picked for one kernel. With a target, it decides the whole schedule.
struct Config {
  std::string_view name;

  // The steps that its kind of segment needs.
  bool is_gemm = false;
  bool is_chain = false;
  /// If not, there are no tiles, and no stage runs in another.
  bool nests_stages = true;
  bool cuts_wide_cats = false;
  bool tiles_transposes = false;
  /// Whether reductions and scans get stages, inside the loops that pick their rows.
  bool has_rows = false;
  /// Whether all those rows are sliding windows.
  bool has_windows = false;
  /// Whether a pass over a row keeps costly values for the later ones.
  bool keeps_values = false;

  // What FRIT_DISABLE and the size of the call leave on.
  bool cancels_reshapes = true;
  bool reorders = true;
  bool tiles = true;
  bool vectorizes = true;
  bool prefetches = true;
  bool streams = true;
  /// Whether the plan's guards keep it to calls too small for threads or tiles to pay.
  bool is_small = false;
};

/// What the steps of every target work with.
struct Policy : Config {
  const Target& target;
};

/// The steps that every target takes in the same way, and what they have found so far.
class Steps {
 public:
  Steps(Schedule& schedule, const Policy& policy) : schedule_(schedule), policy_(policy) {}

 protected:
  void cut_wide_cats();
  void tile_transposes();
  /// Adds the stages that hold the tiles of those transposes.
  void copy_transposed_tiles(const BindCopy& bind);

  Schedule& schedule_;
  const Policy& policy_;
  std::set<int> tiled_;
  std::set<int> transposed_;
  /// Sharing loops would put these stages back into one function.
  std::set<int> parts_of_cats_;
  /// The first loop inside each tile.
  std::set<sym::Symbol> inside_tiles_;
};

/// Cancels reshapes, and sorts the loops by stride.
void arrange_loops(Schedule& schedule, int stage, const Config& config);

}  // namespace frit::schedule
