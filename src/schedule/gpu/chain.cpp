#include "schedule/gpu/chain.h"

#include <algorithm>

#include "schedule/gpu/binding.h"
#include "schedule/gpu/gemm.h"
#include "schedule/ir/chain_passes.h"
#include "support/rounding.h"

namespace frit::schedule {

void schedule_gpu_chain(Schedule& schedule, const Policy& policy) {
  constexpr int64_t kThreadsForRow = 4;
  const graph::Matmul::Tile tile = tile_of_chain(schedule.graph());
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    if (!schedule[stage].multiplies()) continue;
    const int64_t width = schedule.example(schedule[stage].axes[1].full_extent());
    const Edges edges = {tile.rows, std::max(power_of_two_above(width), tile.columns)};
    // The operands then need about no more memory than the tile does.
    const int64_t bytes =
        edges[0] * edges[1] * size_of(schedule[stage].results.front().layout.dtype);
    bind_block_gemm(schedule, stage, policy.target.gpu.value(),
                    {.edges = edges,
                     .threads = kThreadsForRow * tile.rows,
                     .slots = 2,
                     .slot_bytes = bytes / 2});
  }
  bind_to_gpu(schedule, 0, policy);
}

}  // namespace frit::schedule
