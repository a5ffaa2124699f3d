#include "schedule/scheduler.h"

#include <algorithm>
#include <array>
#include <vector>

#include "schedule/cpu/matmul.h"
#include "schedule/steps.h"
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

Reason declines_scatter(const Schedule& schedule) {
  return finds<graph::Scatter>(schedule) ? Reason() : "nothing is scattered";
}

Reason declines_transpose(const Schedule& schedule) {
  return finds<graph::Reduce, graph::Scan>(schedule);
}

Reason declines_resize(const Schedule& schedule) {
  if (Reason reason = declines_transpose(schedule)) return reason;
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (has_transpose(schedule, stage)) return "its tensors are dense along different loops";
  }
  return std::nullopt;
}

Reason declines_pointwise(const Schedule& schedule) {
  if (Reason reason = finds<graph::Slice, graph::Cat>(schedule)) return reason;
  return declines_resize(schedule);
}

Reason declines_reduction(const Schedule& schedule) {
  const graph::Graph& graph = schedule.graph();
  std::vector<bool> is_reduced(graph.size());
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    const graph::Node& node = graph[value];
    const auto comes_back = [&](Value operand) {
      return is_reduced[operand.id] &&
             (node.is<graph::Broadcast>() ||
              (node.is<graph::Elementwise>() && graph[operand].rank() < node.rank()));
    };
    if (std::ranges::any_of(node.operands, comes_back)) {
      return strformat("{} broadcasts a reduction", value);
    }
    is_reduced[value.id] =
        node.is<graph::Reduce>() || std::ranges::any_of(node.operands, [&](Value operand) -> bool {
          return is_reduced[operand.id];
        });
  }
  return std::nullopt;
}

/// Its loops have no tiles, and no stage runs in another: an update may be to any element.
void schedule_scatter(Steps& steps) { steps.bind_loops(); }

void schedule_pointwise(Steps& steps) {
  steps.tile_streams();
  steps.share_and_hold();
  steps.bind_loops();
}

/// A slice only shifts an index, and a cat partitions a loop, so the pointwise steps serve.
void schedule_resize(Steps& steps) {
  steps.cut_wide_cats();
  schedule_pointwise(steps);
}

void schedule_transpose(Steps& steps) {
  steps.tile_transposes();
  schedule_pointwise(steps);
}

template <bool kKeepsValues>
void schedule_rows(Steps& steps) {
  steps.tile_rows();
  steps.tile_transposes();
  steps.tile_streams();
  steps.share_and_hold();
  steps.add_passes(kKeepsValues);
  steps.bind_loops();
}

void schedule_matmul(Steps& steps) { steps.multiply(); }

void schedule_gpu_pointwise(Steps& steps) { steps.bind_teams(); }

void schedule_gpu_resize(Steps& steps) {
  steps.cut_wide_cats();
  steps.bind_teams();
}

void schedule_gpu_transpose(Steps& steps) {
  steps.tile_transposes();
  steps.turn_tiles();
  steps.bind_teams();
}

void schedule_gpu_rows(Steps& steps) {
  steps.tile_rows();
  steps.tile_transposes();
  steps.share_loops();
  steps.turn_tiles();
  steps.add_team_passes();
  steps.bind_teams();
}

constexpr auto kSchedulers = std::to_array<Scheduler>({
    {"matmul", declines_matmul, schedule_matmul, schedule_matmul},
    {"scatter", declines_scatter, schedule_scatter, schedule_gpu_pointwise},
    {"pointwise", declines_pointwise, schedule_pointwise, schedule_gpu_pointwise},
    {"resize", declines_resize, schedule_resize, schedule_gpu_resize},
    {"transpose", declines_transpose, schedule_transpose, schedule_gpu_transpose},
    {"scan", finds<graph::Reduce>, schedule_rows<false>, schedule_gpu_rows},
    {"reduction", declines_reduction, schedule_rows<false>, schedule_gpu_rows},
    {"normalization", [](const Schedule&) { return Reason(); }, schedule_rows<true>,
     schedule_gpu_rows},
});

}  // namespace

const Scheduler& apply_scheduler(Schedule& schedule, const Policy& policy) {
  Steps steps(schedule, policy);
  steps.arrange_loops();
  const Scheduler& chosen = *std::ranges::find_if(
      kSchedulers, [&](const Scheduler& scheduler) { return !scheduler.declines(schedule); });
  (policy.target.gpu ? chosen.apply_on_gpu : chosen.apply_on_cpu)(steps);
  return chosen;
}

}  // namespace frit::schedule
