#include "schedule/cpu/gemm.h"

#include "schedule/cpu/inner_loops.h"
#include "schedule/cpu/packed_products.h"
#include "schedule/cpu/streamed_products.h"
#include "schedule/cpu/streams.h"
#include "schedule/steps/partition.h"

namespace frit::schedule {
namespace {

void apply_gemm(Schedule& schedule, const Policy& policy, auto gemm) {
  const TileDepths depths = gemm.tile();
  if (policy.tiles && schedule[0].rank() - depths.tile >= 2) {
    transpose_in_scratch(schedule, {0, depths.tile}, policy.target, in_square_blocks(policy));
  }
  for (const graph::Value product : products_in(schedule.graph())) gemm.add_stage(product, depths);
  bind_inner_loops(schedule, 0, policy.target, policy.vectorizes);
  partition_at_pieces(schedule, 0);
  if (!policy.is_small) schedule.parallelize(0, depths.tile);
  if (policy.streams && policy.target.has_streaming_stores) stream_long_runs(schedule, 0);
}

}  // namespace

void schedule_cpu_gemm(Schedule& schedule, const Policy& policy) {
  const Side stored = arrange_product_loops(schedule, policy.cancels_reshapes);
  if (const std::optional<Side> few = side_with_few_lines(schedule)) {
    apply_gemm(schedule, policy, StreamedProducts(schedule, policy, stored, *few));
  } else {
    apply_gemm(schedule, policy, PackedProducts(schedule, policy, stored));
  }
}

}  // namespace frit::schedule
