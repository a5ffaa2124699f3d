#include "schedule/gpu/gemm.h"

#include <algorithm>
#include <vector>

#include "frit/error.h"
#include "schedule/gpu/binding.h"
#include "schedule/gpu/teams.h"
#include "schedule/steps/gemm/tiles.h"
#include "schedule/steps/transposes.h"
#include "support/rounding.h"
#include "support/text.h"

namespace frit::schedule {
namespace {

using graph::Value;

constexpr int64_t kLongestEdge = 128;
constexpr int64_t kShortestEdge = 16;
/// In one thread. More would leave a processor the registers for only one block.
constexpr int64_t kMostAccumulatorBytes = 256;
/// A block of one warp would share its shared memory with other teams.
constexpr int64_t kFewestThreads = int64_t{2} * kWarpThreads;
/// The operands of one step. With a few such steps in flight, a block keeps memory busy.
constexpr int64_t kSlotBytes = 16 << 10;
constexpr int64_t kLongestKInSlot = 128;
constexpr int kAsyncSlots = 4;
constexpr int64_t kMostTilesInProcessor = 8;

int64_t area(const Edges& edges) { return edges[0] * edges[1]; }

/// In a square tile, it halves N.
void halve_longer(Edges& edges) { edges[edges[0] > edges[1] ? 0 : 1] /= 2; }

/// The least part of a tile is a square, which a warp or one thread multiplies.
struct LeastPart {
  /// That of the operands in shared memory.
  DType dtype;
  int64_t edge;
  int threads;

  static LeastPart of(const graph::Graph& graph, Value product, const Gpu& gpu) {
    const DType own = operand_a(graph, product).dtype;
    if (tensor_core_instruction(gpu.architecture, own) != nullptr)
      return {own, kMatrixEdge, kWarpThreads};
    const DType wide = graph[product].dtype;
    return {wide, kWidestAccessBytes / size_of(wide), 1};
  }
};

class GpuGemm {
 public:
  GpuGemm(const Schedule& schedule, const Policy& policy)
      : graph_(schedule.graph()),
        policy_(policy),
        gpu_(policy.target.gpu.value()),
        products_(products_in(graph_)) {
    for (const Value product : products_) {
      const LeastPart part = LeastPart::of(graph_, product, gpu_);
      least_area_ = std::max(least_area_, part.edge * part.edge / part.threads);
      most_area_ = std::min(most_area_, kMostAccumulatorBytes / size_of(graph_[product].dtype));
    }
  }

  /// The largest tile that the products fill, and that still leaves a tile for each processor.
  Edges largest_edges(const Schedule& schedule) const {
    sym::Assumptions& assumptions = schedule.assumptions();
    Edges extents{};
    Edges edges{};
    for (const GemmAxis which : {GemmAxis::M, GemmAxis::N}) {
      const sym::Expr& extent = extent_of(schedule, which);
      const int axis = axis_of(which, 2);
      extents[axis] = assumptions.example(extent);
      edges[axis] = std::clamp(power_of_two_above(extents[axis]), kShortestEdge, kLongestEdge);
      // A call with few rows and one with many get a plan each.
      if (!policy_.is_small) assumptions.decide(extent - 2 * kShortestEdge - 1);
    }
    while (area(edges) < least_area_ * kFewestThreads) edges[edges[0] < edges[1] ? 0 : 1] *= 2;
    const int64_t batch =
        assumptions.example(sym::product(graph_[products_[0]].shape)) / area(extents);
    const auto tiles = [&] {
      return batch * divide_up(extents[0], edges[0]) * divide_up(extents[1], edges[1]);
    };
    const bool tiles_were_few = tiles() < gpu_.processors;
    while (tiles() < gpu_.processors || area(edges) > most_area_ * usual_block(gpu_)) {
      if (!shrink(edges)) break;
    }
    if (tiles_were_few && !policy_.is_small) {
      // Far more work deserves larger tiles.
      const sym::Expr elements = sym::product(graph_[products_[0]].shape);
      assumptions.holds(kMostTilesInProcessor * gpu_.processors * area(edges) - elements);
    }
    return edges;
  }

  /// Halves the tile, unless that would leave too little work for a block. Says whether it did.
  bool shrink(Edges& edges) const {
    if (area(edges) <= least_area_ * kFewestThreads || area(edges) == kShortestEdge * kShortestEdge)
      return false;
    halve_longer(edges);
    return true;
  }

  /// Says whether the stages fit shared memory.
  bool tile(Schedule& schedule, GemmAxis stored, const Edges& edges) const {
    const auto edge = [&](GemmAxis which) {
      return TileEdge{which, edges[axis_of(which, 2)], edges[axis_of(which, 2)]};
    };
    const int depth = tile_products(schedule, edge(other(stored)), edge(stored)).tile;
    if (policy_.tiles && schedule[0].rank() - depth >= 2) {
      transpose_in_scratch(schedule, {0, depth}, policy_.target, bind_copy_to_shared);
    }
    sym::Expr bytes;
    for (const Stage& stage : std::span(schedule.stages()).subspan(1)) {
      bytes = bytes + stage.results.front().layout.scratch_bytes(policy_.target);
    }
    const int64_t room = gpu_.shared_bytes - schedule.example(bytes);
    const int slots = gpu_.has_async_copies() ? kAsyncSlots : 2;
    const BlockTile block{
        .edges = edges,
        .threads = std::min<int64_t>(usual_block(gpu_), area(edges) / least_area_),
        .slots = slots,
        .slot_bytes = std::min(kSlotBytes, room / slots / std::ssize(products_))};
    for (const Value product : products_) {
      const int stage = schedule.compute_product_at(product, depth, stored);
      bind_block_gemm(schedule, stage, gpu_, block);
      bytes = bytes + staging_bytes(schedule, stage);
    }
    return schedule.holds(gpu_.shared_bytes - bytes);
  }

 private:
  const graph::Graph& graph_;
  const Policy& policy_;
  const Gpu& gpu_;
  std::vector<Value> products_;
  /// How many elements of a tile a thread can take.
  int64_t least_area_ = 1;
  int64_t most_area_ = kMostAccumulatorBytes;
};

}  // namespace

void bind_block_gemm(Schedule& schedule, int stage, const Gpu& gpu, const BlockTile& tile) {
  const Edges& edges = tile.edges;
  const LeastPart least =
      LeastPart::of(schedule.graph(), schedule[stage].results.front().tensor, gpu);
  Edges part = edges;
  while (area(edges) / area(part) * least.threads < tile.threads) halve_longer(part);

  const int64_t most = std::clamp<int64_t>(
      tile.slot_bytes / (edges[0] + edges[1]) / size_of(least.dtype), 1, kLongestKInSlot);
  const std::optional<int64_t> all = schedule[stage].axes.back().full_extent().as_constant();
  const int64_t k = std::min(power_of_two_below(most), power_of_two_above(all.value_or(most)));
  const Staging staging{.m = edges[0],
                        .n = edges[1],
                        .k = std::max(k, least.edge),
                        .slots = tile.slots,
                        .dtype = least.dtype};
  schedule.multiply_in_block(stage, staging, static_cast<int>(edges[0] / part[0]),
                             static_cast<int>(edges[1] / part[1]));
}

int64_t staging_bytes(const Schedule& schedule, int stage) {
  const Staging& staging = schedule[stage].contract().staging.value();
  const Result& product = schedule[stage].results.front();
  const int64_t tile = sym::product(product.layout.window.value().extents).constant_term();
  const int64_t operands = staging.slots * staging.k * (staging.m + staging.n);
  return std::max(tile * size_of(schedule.graph()[product.tensor].dtype),
                  operands * size_of(staging.dtype));
}

void schedule_gpu_gemm(Schedule& schedule, const Policy& policy) {
  const GemmAxis stored = arrange_product_loops(schedule, policy.cancels_reshapes);
  const GpuGemm products(schedule, policy);
  Edges edges = products.largest_edges(schedule);
  const Schedule arranged = schedule;
  while (!products.tile(schedule, stored, edges)) {
    if (!products.shrink(edges)) {
      throw Unsupported(strformat(
          "matmul: the tiles of {} products that share an epilogue do not fit this GPU's shared "
          "memory; pass some of them through segment_set",
          products_in(schedule.graph()).size()));
    }
    schedule = arranged;
  }
  bind_to_gpu(schedule, 0, policy);
}

}  // namespace frit::schedule
