#include "schedule/cpu/windows.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "graph/windows.h"
#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/gemm/tiles.h"
#include "schedule/steps/partition.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

/// With fewer columns in a tile, windows share too few loads.
constexpr int64_t kFewestColumnsInTile = 4;
constexpr int64_t kMostColumnsInTile = 8;
/// Each of these keeps a cache line of sums in registers.
constexpr int64_t kMostColumnsForLongRow = 6;
/// The most taps that a body has, for all its columns.
constexpr int64_t kMostUnrolledTaps = 56;
/// A shorter row of vectors is mostly edges, and better masked throughout.
constexpr int64_t kShortestPartitionedRow = 128;
/// A tile stays in the first-level cache.
constexpr int64_t kLongestVectorLoopInTile = 512;

/// Whether a position in some tensor depends on both `loop` and a reduced loop of the stage.
bool slides_along(const Schedule& schedule, int stage, sym::Symbol loop) {
  for (const Use& use : schedule.trace(stage).uses) {
    for (const sym::Expr& position : use.index) {
      const auto is_tap = [&](const Axis& axis) {
        return axis.role == Role::Reduced && position.contains(axis.variable);
      };
      if (use.buffer && position.contains(loop) &&
          std::ranges::any_of(schedule[stage].axes, is_tap))
        return true;
    }
  }
  return false;
}

/// The width of the stage's first window. Nothing unless the innermost loop is over channels, that
/// is, over an axis along which no window slides.
std::optional<int64_t> row_of_window(const Schedule& schedule, int stage) {
  const std::vector<Use> uses = schedule.trace(stage).uses;
  const auto reduction = std::ranges::find_if(
      uses, [&](const Use& use) { return awaits_stage(use, schedule.graph()); });
  const Anchor innermost{stage, schedule[stage].rank()};
  if (innermost.depth < 2 || !schedule.window(reduction->value, innermost)) return std::nullopt;
  Schedule trial = schedule;
  const int taps = trial.compute_at(reduction->value, innermost);
  if (slides_along(trial, taps, schedule[stage].axes.back().variable)) return std::nullopt;
  return trial.example(trial[taps].axes.back().extent);
}

}  // namespace

void tile_for_windows(Schedule& schedule, int stage, std::set<sym::Symbol>& inside_tiles) {
  if (schedule[stage].rank() == 0) return;
  NamedLoops loops(schedule, stage);
  const int rank = schedule[stage].rank();
  const std::optional<int64_t> row = row_of_window(schedule, stage);
  std::vector<NamedLoops::Loop> within;
  if (row) {
    const int64_t most = *row > graph::kLongestShortWindow
                             ? kMostColumnsForLongRow
                             : std::min(kMostUnrolledTaps / *row, kMostColumnsInTile);
    const sym::Expr extent = schedule[stage].axes[rank - 2].extent;
    int64_t columns = divisor_up_to(extent.as_constant().value_or(most), most).value();
    if (!extent.is_constant() ||
        (columns < std::min(most, kFewestColumnsInTile) && extent != columns)) {
      const sym::Expr whole = sym::floor_div(extent - 1, most) * most;
      const bool is_cut = schedule.holds(whole - 1) && !schedule.hosts_stages(stage) &&
                          !inside_tiles.contains(loops.at(rank - 2));
      columns = is_cut ? most : 1;
      if (is_cut) {
        const int rest = schedule.cut(stage, rank - 2, whole);
        inside_tiles.insert(schedule[rest].axes[rank - 2].variable);
      }
    }
    inside_tiles.erase(loops.at(rank - 2));
    if (columns > 1) within.push_back(loops.split(loops.at(rank - 2), columns).inner);
  }
  NamedLoops::Loop vector = loops.at(schedule[stage].rank() - 1);
  if (!schedule.holds(kLongestVectorLoopInTile - loops.extent(vector))) {
    const int64_t extent = loops.extent(vector).as_constant().value_or(kLongestVectorLoopInTile);
    vector =
        loops.split(vector, balanced_part(extent, kLongestVectorLoopInTile, kCacheLineBytes)).inner;
  }
  within.push_back(vector);
  loops.move_innermost(within);
  inside_tiles.insert(within.begin(), within.end());
}

void bind_window_loops(Schedule& schedule, int stage, const Policy& policy) {
  NamedLoops loops(schedule, stage);
  std::vector<NamedLoops::Loop> parallel;
  std::vector<NamedLoops::Loop> taps;
  for (const Axis& axis : schedule[stage].axes)
    (axis.role == Role::Reduced ? taps : parallel).push_back(axis.variable);
  if (parallel.empty() || !policy.vectorizes) return;
  NamedLoops::Loop vector = parallel.back();
  parallel.pop_back();

  std::vector<NamedLoops::Loop> unrolled;
  int64_t copies = 1;
  const auto unroll_last = [&](std::vector<NamedLoops::Loop>& candidates, int64_t most) {
    if (candidates.empty()) return;
    const int64_t count = loops.extent(candidates.back()).as_constant().value_or(most + 1);
    if (count > most || copies * count > kMostUnrolledTaps) return;
    copies *= count;
    unrolled.insert(unrolled.begin(), candidates.back());
    candidates.pop_back();
  };
  unroll_last(taps, graph::kLongestShortWindow);
  // Vectors along the rows share no loads, and end in masks, which make stores slow.
  const bool slides = slides_along(schedule, stage, vector);
  for (size_t left = taps.size(); slides && left > 0; --left)
    unroll_last(taps, graph::kLongestShortWindow);
  const DType dtype = schedule.graph()[schedule[stage].results.front().tensor].dtype;
  int lanes = policy.target.vector_bytes / std::min(size_of(dtype), 4);
  // A long row stays a loop, with the sums of each column in registers.
  const bool has_long_row = unrolled.empty() && sym::exact_quotient(loops.extent(vector), lanes);
  unroll_last(parallel, kMostColumnsInTile);
  if (has_long_row) {
    // Its taps often share a few sets of the cache, so each uses all of the line that it fetches.
    const int line = kCacheLineBytes / size_of(dtype);
    if (line > lanes && sym::exact_quotient(loops.extent(vector), line)) lanes = line;
    const NamedLoops::Parts parts = loops.split(vector, lanes);
    parallel.push_back(parts.outer);
    vector = parts.inner;
  }
  loops.move_innermost(parallel);
  loops.move_innermost(taps);
  loops.move_innermost({vector});
  loops.move_innermost(unrolled);
  loops.vectorize(vector, lanes);
  if (!slides || loops.example_iterations(vector) >= kShortestPartitionedRow)
    partition_at_pieces(schedule, stage);
}

}  // namespace frit::schedule
