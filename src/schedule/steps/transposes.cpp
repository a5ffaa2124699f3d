#include "schedule/steps/transposes.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

constexpr int64_t kShortestTileEdge = 64;
/// A smaller tensor is in the first-level cache, where gathers cost less than compiling a copy.
constexpr int64_t kFewestIterations = 4096;

/// The loop along which `access` is dense, unless that is short enough to unroll.
std::optional<int> dense_loop(const Schedule& schedule, int stage, const Access& access) {
  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    const Axis& loop = schedule[stage].axes[axis];
    if (pattern_along(access.offset, loop.variable) == Pattern::Dense && !loop.extent.varies() &&
        schedule.example(loop.extent) > kWidestShuffledStride) {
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
  if (!written || example_iterations(schedule, stage) < kFewestIterations) return std::nullopt;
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

/// Nothing if the stage `copy` does not transpose one tensor.
std::optional<TileCopy> as_tile_copy(const Schedule& schedule, int copy) {
  const std::vector<Access> all = accesses(schedule, copy);
  const std::vector<Axis>& axes = schedule[copy].axes;
  const auto loop_where_dense = [&](const Access& access) {
    const auto pattern = [&](const Axis& axis) {
      return pattern_along(access.offset, axis.variable);
    };
    return static_cast<int>(std::ranges::find(axes, Pattern::Dense, pattern) - axes.begin());
  };
  const int read = loop_where_dense(all.front());
  const int written = loop_where_dense(all.back());
  const int rank = schedule[copy].rank();
  if (all.size() != 2 || read == written || read == rank || written == rank) return std::nullopt;
  return TileCopy{copy, read, written};
}

}  // namespace

bool has_transpose(const Schedule& schedule, int stage) {
  return find_transpose(schedule, stage).has_value();
}

sym::Symbol tile_transpose(Schedule& schedule, int stage, const Target& target) {
  const Transpose transpose = find_transpose(schedule, stage).value();
  const int64_t edge =
      std::max(target.tuning.transpose_edge_bytes / transpose.element_bytes, kShortestTileEdge);

  const int64_t rows = target.tuning.transpose_tile_bytes / (edge * transpose.element_bytes);
  NamedLoops loops(schedule, stage);
  const NamedLoops::Loop read = loops.at(transpose.read);
  const NamedLoops::Parts writes = loops.split(loops.at(transpose.written), edge);
  const NamedLoops::Parts reads = loops.split(read, std::max(power_of_two_below(rows), edge));
  loops.move_innermost({reads.outer, writes.outer, reads.inner, writes.inner});
  return reads.inner;
}

void transpose_in_scratch(Schedule& schedule, Anchor tile, const Target& target,
                          const BindCopy& bind) {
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
    if (!schedule.holds(2 * target.tuning.largest_table_bytes - bytes)) continue;
    Schedule trial = schedule;
    const int copy = trial.compute_at(value, tile);
    if (gathered_loads(trial, stage) >= gathers) continue;
    if (const std::optional<TileCopy> found = as_tile_copy(trial, copy)) {
      bind(trial, *found);
      schedule = trial;
    }
  }
}

}  // namespace frit::schedule
