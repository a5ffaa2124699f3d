#include "schedule/cpu/gemm/gemm.h"

#include <algorithm>
#include <vector>

#include "schedule/cpu/inner_loops.h"
#include "schedule/cpu/streams.h"
#include "schedule/ir/access.h"
#include "schedule/steps/partition.h"
#include "symbolic/rewrite.h"
#include "target/target.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// A dot product of shorter runs spends most of its time between them.
constexpr int64_t kShortestDottedRun = 32;

/// The loops of stage 0 inside a tile that walk M, or N, innermost first.
std::vector<Axis> tile_loops(const Schedule& schedule, int stage, GemmAxis which) {
  std::vector<Axis> loops = loops_along(schedule, which, schedule[stage].anchor.value().depth);
  std::ranges::reverse(loops);
  return loops;
}

/// Sets those loops to the iterations that reach the line `ahead` of the stage's first.
void move_to_line(const Schedule& schedule, int stage, GemmAxis which, int64_t ahead,
                  sym::Substitution& iterations) {
  const Result& result = schedule[stage].results.front();
  const int axis = axis_of(which, static_cast<int>(result.destination.size()));
  Expr rest = schedule[stage].in_first_copy(result.destination[axis]) + ahead -
              result.layout.window.value().corner[axis];
  const std::vector<Axis> loops = tile_loops(schedule, stage, which);
  for (const Axis& loop : loops) {
    const bool is_outermost = &loop == &loops.back();
    iterations.set(loop.variable, is_outermost ? rest : sym::mod(rest, loop.extent));
    if (!is_outermost) rest = sym::floor_div(rest, loop.extent);
  }
}

}  // namespace

void schedule_cpu_gemm(Schedule& schedule, const Policy& policy) {
  const GemmAxis stored = arrange_product_loops(schedule, policy.cancels_reshapes);
  const auto example = [&](GemmAxis which) { return schedule.example(extent_of(schedule, which)); };
  const GemmAxis shorter = example(GemmAxis::N) < example(GemmAxis::M) ? GemmAxis::N : GemmAxis::M;
  for (const GemmAxis few : {shorter, other(shorter)}) {
    const OperandLayout layout =
        layout_of(schedule, products_in(schedule.graph()).front(), other(few));
    const std::optional<Expr>& run = layout.k_run ? layout.k_run : layout.line_run;
    const bool has_short_runs = run && schedule.example(*run) < kShortestDottedRun;
    if ((layout.panel_width && !layout.is_dense_across_k) || has_short_runs) continue;
    if (!schedule.assumptions().decide(kMostFewLines - extent_of(schedule, few))) continue;
    schedule_streamed_gemm(schedule, policy, stored, few);
    return;
  }
  schedule_packed_gemm(schedule, policy, stored);
}

void fill_tiles(Schedule& schedule, const Policy& policy, TileDepths depths,
                const std::function<void(graph::Value)>& add_stage) {
  if (policy.tiles && schedule[0].rank() - depths.tile >= 2) {
    transpose_in_scratch(schedule, {0, depths.tile}, policy.target, in_square_blocks(policy));
  }
  std::ranges::for_each(products_in(schedule.graph()), add_stage);
  bind_inner_loops(schedule, 0, policy);
  partition_at_pieces(schedule, 0);
  if (!policy.is_small) schedule.parallelize(0, depths.tile);
  if (policy.streams && policy.target.has_streaming_stores) stream_long_runs(schedule, 0);
}

void prefetch_for_epilogue(Schedule& schedule, int stage, sym::Symbol loop, GemmAxis stored,
                           int64_t lines, int64_t width) {
  const std::vector<Axis> along = tile_loops(schedule, stage, stored);
  const std::vector<Axis> down = tile_loops(schedule, stage, other(stored));
  if (along.empty() || down.empty()) return;
  for (const Access& access : accesses(schedule, 0)) {
    if (access.buffer.kind == Buffer::Kind::Scratch || sym::has_lookup(access.offset) ||
        !access.offset.contains(down.front().variable) ||
        pattern_along(access.offset, along.front().variable) != Pattern::Dense) {
      continue;
    }
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t done = 0; done < width; done += kCacheLineBytes / access.element_bytes) {
        sym::Substitution iterations;
        move_to_line(schedule, stage, other(stored), line, iterations);
        move_to_line(schedule, stage, stored, done, iterations);
        schedule.prefetch(stage, {access.buffer, iterations(access.offset), loop});
      }
    }
  }
}

}  // namespace frit::schedule
