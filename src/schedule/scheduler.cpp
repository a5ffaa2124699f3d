#include "schedule/scheduler.h"

#include <algorithm>
#include <array>
#include <vector>

#include "graph/windows.h"
#include "schedule/ir/access.h"
#include "schedule/ir/chain_passes.h"
#include "schedule/ir/epilogue.h"
#include "schedule/steps/gemm/tiles.h"
#include "schedule/steps/transposes.h"
#include "support/text.h"

namespace frit::schedule {
namespace {

using graph::Value;
using Reason = std::optional<std::string>;

template <typename... Operations>
Reason finds(const Schedule& schedule) {
  for (Value value{0}; value.id < schedule.graph().size(); ++value.id) {
    const graph::Node& node = schedule.graph()[value];
    if (node.is<Operations...>()) return strformat("{} is a {}", value, node.label);
  }
  return std::nullopt;
}

Reason declines_chain(const Schedule& schedule) {
  return start_of_chain(schedule.graph()) ? Reason() : "there is no chain of products";
}

Reason declines_scatter(const Schedule& schedule) {
  return finds<graph::Scatter>(schedule) ? Reason() : "nothing is scattered";
}

Reason declines_resize(const Schedule& schedule) {
  if (Reason reason = finds<graph::Reduce, graph::Scan>(schedule)) return reason;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (has_transpose(schedule, stage)) return "its tensors are dense along different loops";
  }
  return std::nullopt;
}

Reason declines_pointwise(const Schedule& schedule) {
  if (Reason reason = finds<graph::Slice, graph::Unfold, graph::Cat>(schedule)) return reason;
  return declines_resize(schedule);
}

Reason declines_windows(const Schedule& schedule) {
  const graph::Graph& graph = schedule.graph();
  const std::vector<bool> reduces_windows = graph::find_window_reductions(graph);
  for (const Value value : graph.values()) {
    if (graph[value].is<graph::Reduce, graph::Scan>() && !reduces_windows[value.id])
      return strformat("{} does not reduce windows", value);
  }
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (schedule[stage].rank() == 0) continue;
    const auto is_gathered = [&](const Access& access) {
      return !access.is_store &&
             pattern_along(access.offset, schedule[stage].axes.back().variable) ==
                 Pattern::Gathered;
    };
    if (std::ranges::any_of(large_ones(accesses(schedule, stage)), is_gathered))
      return "its windows lie far apart";
  }
  return std::nullopt;
}

Reason declines_reduction(const Schedule& schedule) {
  const graph::Graph& graph = schedule.graph();
  std::vector<bool> is_reduced(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    is_reduced[value.id] = node.is<graph::Reduce>();
    for (const Value operand : node.operands) {
      if (!is_reduced[operand.id]) continue;
      if (node.is<graph::Broadcast>() ||
          (node.is<graph::Elementwise>() && graph[operand].rank() < node.rank())) {
        return strformat("{} broadcasts a reduction", value);
      }
      is_reduced[value.id] = true;
    }
  }
  return std::nullopt;
}

struct Scheduler {
  /// Why it cannot take a schedule whose loops have been arranged; nothing if it can.
  Reason (*declines)(const Schedule& schedule);
  Config config;
};

/// The narrower come first.
constexpr auto kSchedulers = std::to_array<Scheduler>({
    {declines_chain, {.name = "chain", .is_chain = true}},
    {declines_matmul, {.name = "matmul", .is_gemm = true}},
    // An update may be to any element.
    {declines_scatter, {.name = "scatter", .nests_stages = false}},
    {declines_pointwise, {.name = "pointwise"}},
    // A slice only shifts an index, and a cat partitions a loop.
    {declines_resize, {.name = "resize", .cuts_wide_cats = true}},
    {finds<graph::Reduce, graph::Scan>, {.name = "transpose", .tiles_transposes = true}},
    {finds<graph::Reduce>, {.name = "scan", .tiles_transposes = true, .has_rows = true}},
    {declines_windows,
     {.name = "window", .tiles_transposes = true, .has_rows = true, .has_windows = true}},
    {declines_reduction, {.name = "reduction", .tiles_transposes = true, .has_rows = true}},
    {[](const Schedule&) { return Reason(); },
     {.name = "normalization", .tiles_transposes = true, .has_rows = true, .keeps_values = true}},
});

}  // namespace

Reason declines_matmul(const Schedule& schedule) {
  const std::string_view reason = Epilogues(schedule.graph(), schedule.assumptions()).cover_graph();
  return reason.empty() ? std::nullopt : Reason(reason);
}

Config pick_config(Schedule& schedule, const Options& options, bool is_small) {
  const auto for_this_call = [&](Config config) {
    config.cancels_reshapes = options.enables(Feature::CancelReshape);
    config.reorders = options.enables(Feature::Reorder);
    config.tiles = options.enables(Feature::Tile);
    config.vectorizes = options.enables(Feature::Vectorize);
    config.prefetches = options.enables(Feature::Prefetch) && !is_small;
    config.streams = options.enables(Feature::Stream) && !is_small;
    config.is_small = is_small;
    return config;
  };
  if (products_in(schedule.graph()).empty()) {
    for (int stage = 0; stage < schedule.stage_count(); ++stage)
      arrange_loops(schedule, stage, for_this_call({}));
  }
  const auto takes_it = [&](const Scheduler& scheduler) { return !scheduler.declines(schedule); };
  return for_this_call(std::ranges::find_if(kSchedulers, takes_it)->config);
}

}  // namespace frit::schedule
