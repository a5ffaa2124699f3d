#include "schedule/steps/transposes.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "schedule/ir/access.h"
#include "schedule/steps/reuse.h"
#include "schedule/steps/teams.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

/// A tile's rows are written a few cache lines at a time. It has as many as the cache allows,
/// because those are read in runs.
constexpr int64_t kTileEdgeBytes = 256;
constexpr int64_t kShortestTileEdge = 64;
/// A smaller tensor is in the first-level cache, where gathers cost less than compiling a copy.
constexpr int64_t kFewestTrips = 4096;
/// A larger block would not fit the registers.
constexpr int kLargestBlock = 16;

/// The loop along which `access` is dense, unless that is short enough to unroll.
std::optional<int> dense_loop(const Schedule& schedule, int stage, const Access& access) {
  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    const Axis& loop = schedule[stage].axes[axis];
    if (pattern_along(access.offset, loop.variable) == Pattern::Dense && !loop.extent.varies() &&
        schedule.assumptions().example(loop.extent) > kWidestShuffledStride) {
      return axis;
    }
  }
  return std::nullopt;
}

struct Transpose {
  int written = 0;
  int read = 0;
  int element_bytes = 0;
};

std::optional<Transpose> find_transpose(const Schedule& schedule, int stage) {
  const std::vector<Access> all = accesses(schedule, stage);
  const std::optional<int> written = dense_loop(schedule, stage, all.back());
  if (!written || example_trips(schedule, stage) < kFewestTrips) return std::nullopt;
  for (const Access& load : large_ones(all)) {
    if (load.is_store ||
        pattern_along(load.offset, schedule[stage].axes[*written].variable) != Pattern::Gathered) {
      continue;
    }
    if (const std::optional<int> read = dense_loop(schedule, stage, load)) {
      return Transpose{*written, *read, load.element_bytes};
    }
  }
  return std::nullopt;
}

int gathered_loads(const Schedule& schedule, int stage) {
  const sym::Symbol innermost = schedule[stage].axes.back().variable;
  return static_cast<int>(std::ranges::count_if(accesses(schedule, stage), [&](const Access& load) {
    return !load.is_store && pattern_along(load.offset, innermost) == Pattern::Gathered;
  }));
}

/// Binds the loops of a copy into scratch memory to square blocks; false if it turns nothing.
bool bind_blocks(Schedule& schedule, int copy, const Target& target, bool vectorize) {
  const std::vector<Access> all = accesses(schedule, copy);
  const auto loop_where_dense = [&](const Access& access) {
    return std::ranges::find_if(schedule[copy].axes,
                                [&](const Axis& axis) {
                                  return pattern_along(access.offset, axis.variable) ==
                                         Pattern::Dense;
                                }) -
           schedule[copy].axes.begin();
  };
  const auto read = static_cast<int>(loop_where_dense(all.front()));
  const auto written = static_cast<int>(loop_where_dense(all.back()));
  const int rank = schedule[copy].rank();
  if (all.size() != 2 || read == written || read == rank || written == rank) return false;

  if (target.gpu) {
    // Shared memory takes the elements one by one, at no cost that a block would save.
    std::vector<int> order = natural_order(rank);
    std::erase(order, read);
    order.push_back(read);
    schedule.reorder(copy, order);
    return true;
  }
  const int block = std::min(target.vector_bytes / all.back().element_bytes, kLargestBlock);
  schedule.round_up(copy, written, block);
  schedule.split(copy, written, block);
  const int lanes = read < written ? read : read + 1;
  std::vector<int> order = natural_order(rank + 1);
  std::erase(order, lanes);
  std::erase(order, written + 1);
  order.insert(order.end(), {lanes, written + 1});
  schedule.reorder(copy, order);
  schedule.unroll(copy, rank);
  if (vectorize) schedule.vectorize(copy, rank - 1, block);
  return true;
}

}  // namespace

bool has_transpose(const Schedule& schedule, int stage) {
  return find_transpose(schedule, stage).has_value();
}

void tile_transpose(Schedule& schedule, int stage, const Target& target,
                    std::set<sym::Symbol>& inside_tiles) {
  const Transpose transpose = find_transpose(schedule, stage).value();
  std::vector<int> order = natural_order(schedule[stage].rank());
  std::erase(order, transpose.read);
  std::erase(order, transpose.written);
  order.insert(order.end(), {transpose.read, transpose.written});
  schedule.reorder(stage, order);

  const int first = schedule[stage].rank() - 2;
  const int64_t edge_bytes = target.gpu ? kThreadsAcrossLine * target.vector_bytes : kTileEdgeBytes;
  const int64_t edge = std::max(edge_bytes / transpose.element_bytes, kShortestTileEdge);
  schedule.split(stage, first + 1, edge);
  const int64_t rows =
      target.gpu ? edge : largest_table_bytes(target) / 2 / (edge * transpose.element_bytes);
  schedule.split(stage, first, std::max(power_of_two_below(rows), edge));
  order = natural_order(schedule[stage].rank());
  std::swap(order[first + 1], order[first + 2]);
  schedule.reorder(stage, order);
  inside_tiles.insert(schedule[stage].axes[first + 2].variable);
}

void turn_tiles_in_scratch(Schedule& schedule, int stage, const Target& target,
                           const std::set<sym::Symbol>& inside_tiles, bool vectorize) {
  const int depth = schedule[stage].rank() - 2;
  if (depth < 0 || !inside_tiles.contains(schedule[stage].axes[depth].variable)) return;
  turn_tiles_at(schedule, {stage, depth}, target, vectorize);
}

void turn_tiles_at(Schedule& schedule, Anchor tile, const Target& target, bool vectorize) {
  const int stage = tile.stage;
  // A tensor may be read both ways, as in x + x.T, so its transposes are tried before it is.
  const graph::Graph& graph = schedule.graph();
  std::vector<bool> is_view_of_input(graph.size());
  std::vector<Value> candidates;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    is_view_of_input[value.id] =
        node.is<graph::TensorInput>() || (node.is_view() && is_view_of_input[node.operands[0].id]);
    if (is_view_of_input[value.id] && node.is<graph::TensorInput, graph::Permute>()) {
      candidates.insert(candidates.begin(), value);
    }
  }
  for (const Value value : candidates) {
    const int gathers = gathered_loads(schedule, stage);
    if (gathers == 0) return;
    const std::optional<Window> window = schedule.window(value, tile);
    if (!window) continue;
    const Expr bytes = sym::product(window->extents) * size_of(graph[value].dtype);
    if (!schedule.assumptions().holds(2 * largest_table_bytes(target) - bytes)) continue;
    Schedule trial = schedule;
    const int copy = trial.compute_at(value, tile);
    if (gathered_loads(trial, stage) < gathers && bind_blocks(trial, copy, target, vectorize)) {
      schedule = trial;
    }
  }
}

}  // namespace frit::schedule
