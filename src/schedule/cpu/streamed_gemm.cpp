#include <algorithm>

#include "schedule/cpu/gemm.h"
#include "schedule/ir/named_loops.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

constexpr int64_t kMostLinesAtOnce = 4;
/// Lines of the long operand that are read at once.
constexpr int64_t kStreams = 4;
constexpr int64_t kMostScaledLines = 8;
/// Enough dot products to fill the epilogue's vectors.
constexpr int64_t kDotsInTile = 48;
/// Scaled lines come faster in longer runs, but threads need a few tiles to divide.
constexpr int64_t kNarrowestScaledTile = 256;
constexpr int64_t kWidestScaledTile = 4096;
constexpr int64_t kFewestScaledTiles = 4;
/// About what one core has in flight while it waits for memory.
constexpr int64_t kLinePrefetchBytes = 4096;

const Expr& extent_of(const Schedule& schedule, Value product, GemmAxis which) {
  const graph::Node& node = schedule.graph()[product];
  return node.shape[axis_of(which, node.rank())];
}

bool runs_along_k(const Schedule& schedule, Value product, GemmAxis many) {
  return layout_of(schedule, product, many).is_dense_along_k ||
         extent_of(schedule, product, many) == 1;
}

/// How many of the few `lines` a loop body has.
int64_t lines_at_once(const Schedule& schedule, const Expr& lines) {
  if (schedule.assumptions().decide(1 - lines)) return 1;
  return balanced_part(lines.as_constant().value_or(kMostLinesAtOnce), kMostLinesAtOnce, 1);
}

TileDepths tile(Schedule& schedule, GemmAxis few) {
  const Value first = products_in(schedule.graph()).front();
  TileEdge many{other(few), kDotsInTile, kDotsInTile};
  if (!runs_along_k(schedule, first, many.which)) {
    const int64_t lines = schedule.example(sym::product(schedule.graph()[first].shape)) /
                          schedule.example(extent_of(schedule, few));
    const auto wanted = power_of_two_above(lines / kFewestScaledTiles);
    many.most = std::clamp(wanted, kNarrowestScaledTile, kWidestScaledTile);
    many.unit = kCacheLineBytes / size_of(DType::BFloat16);
  }
  const bool has_one = lines_at_once(schedule, extent_of(schedule, few)) == 1;
  return tile_products(schedule, {few, has_one ? 1 : kMostFewLines}, many);
}

class StreamedProduct {
 public:
  StreamedProduct(Schedule& schedule, int stage, const Policy& policy, GemmAxis few)
      : schedule_(schedule), stage_(stage), policy_(policy), few_(few) {}

  /// Multiplies vectors along K from several lines of each operand, and adds the lanes at the end.
  void bind_dot_products(std::optional<Anchor> packing) {
    const DType dtype = operand_a(graph_, product_).dtype;
    NamedLoops loops(schedule_, stage_);
    const NamedLoops::Loop few = loops.at(axis_of(few_, 2));
    const NamedLoops::Loop many = loops.at(axis_of(many_, 2));
    NamedLoops::Loop k_loop = loops.at(2);

    // Even without an instruction for pairs, splitting them costs less than widening each.
    const bool is_paired = dtype == DType::BFloat16;
    const int64_t parts = is_paired && !policy_.target.has_dot_product(DType::BFloat16) ? 2 : 1;
    const int64_t streams =
        std::min({(policy_.target.vector_registers - 2 * parts + 1) / (lines_ + parts), kStreams,
                  extent_of(schedule_, product_, many_).as_constant().value_or(kStreams)});
    const auto [strip, line] = loops.split_whole(few, lines_);
    const auto [group, stream] = loops.split_whole(many, streams);
    loops.move_innermost({group, strip, k_loop});
    if (!schedule_.holds(4 * kSumChunk - without_short_tiles(loops.extent(k_loop)))) {
      k_loop = loops.split(k_loop, 4 * kSumChunk).inner;
    }
    loops.move_innermost({k_loop, line, stream});
    loops.vectorize(
        k_loop, policy_.target.vector_bytes / (is_paired ? 2 : size_of(graph_[product_].dtype)));
    if (policy_.prefetches) {
      const int64_t line_bytes = loops.example_iterations(k_loop) * size_of(dtype);
      const int64_t ahead = std::max(kLinePrefetchBytes / line_bytes, streams);
      const Element first = first_factor(schedule_, stage_, many_);
      for (int64_t next = ahead; next < ahead + streams; ++next) {
        prefetch_operand(schedule_, stage_, first, many_, {next, 0});
      }
    }

    if (!packing || extent_of(schedule_, product_, many_) == 1) return;
    const OperandLayout layout = layout_of(schedule_, product_, few_);
    if (layout.is_cast || !layout.is_dense_along_k) {
      pack_operand(schedule_, stage_, few_, *packing, {}, policy_);
    }
  }

  /// For each k, scales a contiguous run of the long operand, and adds it to the tile.
  void bind_scaled_lines() {
    NamedLoops loops(schedule_, stage_);
    const NamedLoops::Loop few = loops.at(axis_of(few_, 2));
    const NamedLoops::Loop many = loops.at(axis_of(many_, 2));
    const NamedLoops::Loop k_loop = loops.at(2);

    // Each scale stays in a register, and so does each line's vector.
    int64_t k_at_once = kMostScaledLines;
    while ((lines_ + 1) * k_at_once > policy_.target.vector_registers ||
           (k_at_once > 1 && !schedule_.assume_multiple(stage_, 2, k_at_once))) {
      k_at_once /= 2;
    }
    const auto [strip, line] = loops.split_whole(few, lines_);
    const auto [group, member] = loops.split(k_loop, k_at_once);
    loops.move_innermost({group, strip, many, line, member});
    loops.vectorize(many, policy_.target.vector_bytes / size_of(graph_[product_].dtype));
    const graph::Node& operand = graph_[graph_[product_].operands[axis_of(many_, 2)]];
    const int64_t long_bytes =
        schedule_.example(sym::product(operand.shape)) * size_of(operand.dtype);
    // With so many streams, prefetching what is in cache costs a third of the speed.
    if (policy_.prefetches && 2 * long_bytes > policy_.target.shared_cache_bytes) {
      const Element first = first_factor(schedule_, stage_, many_);
      for (int64_t next = k_at_once; next < 2 * k_at_once; ++next) {
        prefetch_operand(schedule_, stage_, first, many_, {0, next});
      }
    }
  }

 private:
  Schedule& schedule_;
  int stage_;
  const Policy& policy_;
  GemmAxis few_;
  GemmAxis many_ = other(few_);
  const graph::Graph& graph_ = schedule_.graph();
  Value product_ = schedule_[stage_].results.front().tensor;
  int64_t lines_ = lines_at_once(schedule_, extent_of(schedule_, product_, few_));
};

}  // namespace

void bind_streamed_product(Schedule& schedule, int stage, const Policy& policy, GemmAxis few,
                           std::optional<Anchor> packing) {
  StreamedProduct product(schedule, stage, policy, few);
  if (runs_along_k(schedule, schedule[stage].results.front().tensor, other(few))) {
    product.bind_dot_products(packing);
  } else {
    product.bind_scaled_lines();
  }
}

void schedule_streamed_gemm(Schedule& schedule, const Policy& policy, GemmAxis stored,
                            GemmAxis few) {
  const TileDepths depths = tile(schedule, few);
  fill_tiles(schedule, policy, depths, [&](Value product) {
    const GemmAxis inner = runs_along_k(schedule, product, other(few)) ? stored : other(few);
    const int stage = schedule.compute_product_at(product, depths.tile, inner);
    bind_streamed_product(schedule, stage, policy, few, Anchor{0, depths.band});
  });
}

}  // namespace frit::schedule
