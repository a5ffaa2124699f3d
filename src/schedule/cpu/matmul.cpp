#include "schedule/cpu/matmul.h"

#include "schedule/cpu/inner_loops.h"
#include "schedule/cpu/packed_products.h"
#include "schedule/cpu/streamed_products.h"
#include "schedule/cpu/streams.h"
#include "schedule/ir/epilogue.h"
#include "schedule/steps/partition.h"
#include "schedule/steps/product_tiles.h"
#include "schedule/steps/transposes.h"

namespace frit::schedule {
namespace {

void multiply(Schedule& schedule, const Policy& policy, auto products) {
  const auto enables = [&](Feature feature) { return policy.options.enables(feature); };
  const TileDepths depths = products.tile();
  if (enables(Feature::Tile) && schedule[0].rank() - depths.tile >= 2) {
    turn_tiles_at(schedule, {0, depths.tile}, policy.target, enables(Feature::Vectorize));
  }
  for (const graph::Value product : products_in(schedule.graph())) {
    products.add_stage(product, depths);
  }
  bind_inner_loops(schedule, 0, policy.target, enables(Feature::Vectorize));
  partition_at_pieces(schedule, 0);
  if (policy.is_small) return;
  schedule.parallelize(0, depths.tile);
  if (enables(Feature::Stream) && policy.target.has_streaming_stores) stream_long_runs(schedule, 0);
}

}  // namespace

std::optional<std::string> declines_matmul(const Schedule& schedule) {
  const std::string_view reason = Epilogues(schedule.graph(), schedule.assumptions()).cover_graph();
  return reason.empty() ? std::nullopt : std::optional<std::string>(reason);
}

void multiply_on_cpu(Schedule& schedule, const Policy& policy) {
  const Side stored =
      arrange_product_loops(schedule, policy.options.enables(Feature::CancelReshape));
  if (const std::optional<Side> few = side_with_few_lines(schedule)) {
    multiply(schedule, policy, StreamedProducts(schedule, policy, stored, *few));
  } else {
    multiply(schedule, policy, PackedProducts(schedule, policy, stored));
  }
}

}  // namespace frit::schedule
