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

class StreamedGemm {
 public:
  StreamedGemm(Schedule& schedule, const Policy& policy, GemmAxis stored, GemmAxis few)
      : schedule_(schedule), policy_(policy), stored_(stored), few_(few) {}

  void run() {
    const TileDepths depths = tile();
    fill_tiles(schedule_, policy_, depths, [&](Value product) {
      runs_along_k(product) ? add_dot_products(product, depths) : add_scaled_lines(product, depths);
    });
  }

 private:
  bool runs_along_k(Value product) const {
    return layout_of(schedule_, product, many_).is_dense_along_k ||
           extent_of(schedule_, many_) == 1;
  }

  /// How many of the few lines a loop body has.
  int64_t lines_at_once() const {
    const Expr& lines = extent_of(schedule_, few_);
    if (schedule_.assumptions().decide(1 - lines)) return 1;
    return balanced_part(lines.as_constant().value_or(kMostLinesAtOnce), kMostLinesAtOnce, 1);
  }

  TileDepths tile() {
    const Value first = products_in(graph_).front();
    TileEdge many{many_, kDotsInTile, kDotsInTile};
    if (!runs_along_k(first)) {
      const int64_t lines = schedule_.example(sym::product(graph_[first].shape)) /
                            schedule_.example(extent_of(schedule_, few_));
      const auto wanted = power_of_two_above(lines / kFewestScaledTiles);
      many.most = std::clamp(wanted, kNarrowestScaledTile, kWidestScaledTile);
      many.unit = kCacheLineBytes / size_of(DType::BFloat16);
    }
    return tile_products(schedule_, {few_, lines_at_once() == 1 ? 1 : kMostFewLines}, many);
  }

  /// Multiplies vectors along K from several lines of each operand, and adds the lanes at the end.
  void add_dot_products(Value product, TileDepths depths) {
    const DType dtype = operand_a(graph_, product).dtype;
    const int stage = schedule_.compute_product_at(product, depths.tile, stored_);
    NamedLoops loops(schedule_, stage);
    const NamedLoops::Loop few = loops.at(axis_of(few_, 2));
    const NamedLoops::Loop many = loops.at(axis_of(many_, 2));
    NamedLoops::Loop k_loop = loops.at(2);

    // Even without an instruction for pairs, splitting them costs less than widening each.
    const bool is_paired = dtype == DType::BFloat16;
    const int64_t parts = is_paired && !policy_.target.has_dot_product(DType::BFloat16) ? 2 : 1;
    const int64_t lines = lines_at_once();
    const int64_t streams =
        std::min({(policy_.target.vector_registers - 2 * parts + 1) / (lines + parts), kStreams,
                  extent_of(schedule_, many_).as_constant().value_or(kStreams)});
    const auto [strip, line] = loops.split_whole(few, lines);
    const auto [group, stream] = loops.split_whole(many, streams);
    loops.move_innermost({group, strip, k_loop});
    if (!schedule_.holds(4 * kSumChunk - loops.extent(k_loop))) {
      k_loop = loops.split(k_loop, 4 * kSumChunk).inner;
    }
    loops.move_innermost({k_loop, line, stream});
    loops.vectorize(k_loop,
                    policy_.target.vector_bytes / (is_paired ? 2 : size_of(graph_[product].dtype)));
    if (policy_.prefetches) {
      const int64_t line_bytes = loops.example_iterations(k_loop) * size_of(dtype);
      const int64_t ahead = std::max(kLinePrefetchBytes / line_bytes, streams);
      const Element first = first_factor(schedule_, stage, many_);
      for (int64_t next = ahead; next < ahead + streams; ++next) {
        prefetch_operand(schedule_, stage, first, many_, {next, 0});
      }
    }

    const OperandLayout layout = layout_of(schedule_, product, few_);
    if (extent_of(schedule_, many_) != 1 && (layout.is_cast || !layout.is_dense_along_k)) {
      pack_operand(schedule_, stage, few_, {0, depths.band}, {}, policy_);
    }
  }

  /// For each k, scales a contiguous run of the long operand, and adds it to the tile.
  void add_scaled_lines(Value product, TileDepths depths) {
    const int stage = schedule_.compute_product_at(product, depths.tile, many_);
    NamedLoops loops(schedule_, stage);
    const NamedLoops::Loop few = loops.at(axis_of(few_, 2));
    const NamedLoops::Loop many = loops.at(axis_of(many_, 2));
    const NamedLoops::Loop k_loop = loops.at(2);

    // Each scale stays in a register, and so does each line's vector.
    const int64_t lines = lines_at_once();
    int64_t k_at_once = kMostScaledLines;
    while ((lines + 1) * k_at_once > policy_.target.vector_registers ||
           !schedule_.assume_multiple(stage, 2, k_at_once)) {
      k_at_once /= 2;
    }
    const auto [strip, line] = loops.split_whole(few, lines);
    const auto [group, member] = loops.split(k_loop, k_at_once);
    loops.move_innermost({group, strip, many, line, member});
    loops.vectorize(many, policy_.target.vector_bytes / size_of(graph_[product].dtype));
    const graph::Node& operand = graph_[graph_[product].operands[axis_of(many_, 2)]];
    const int64_t long_bytes =
        schedule_.example(sym::product(operand.shape)) * size_of(operand.dtype);
    // With so many streams, prefetching what is in cache costs a third of the speed.
    if (policy_.prefetches && 2 * long_bytes > policy_.target.shared_cache_bytes) {
      const Element first = first_factor(schedule_, stage, many_);
      for (int64_t next = k_at_once; next < 2 * k_at_once; ++next) {
        prefetch_operand(schedule_, stage, first, many_, {0, next});
      }
    }
  }

  Schedule& schedule_;
  const Policy& policy_;
  GemmAxis stored_;
  GemmAxis few_;
  GemmAxis many_ = other(few_);
  const graph::Graph& graph_ = schedule_.graph();
};

}  // namespace

void schedule_streamed_gemm(Schedule& schedule, const Policy& policy, GemmAxis stored,
                            GemmAxis few) {
  StreamedGemm(schedule, policy, stored, few).run();
}

}  // namespace frit::schedule
