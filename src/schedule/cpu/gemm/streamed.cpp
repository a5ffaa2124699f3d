#include <algorithm>
#include <ranges>
#include <set>

#include "schedule/cpu/gemm/gemm.h"
#include "schedule/cpu/gemm/operands.h"
#include "schedule/cpu/gemm/word_products.h"
#include "schedule/cpu/inner_loops.h"
#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/partition.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"
#include "symbolic/simplify.h"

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
/// After this many values of k, the accumulators are added to memory and start again.
constexpr int64_t kLongestDot = 4 * kSumChunk;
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
    const int64_t line_bytes =
        divide_up(loops.example_iterations(loops.at(2)) * layout_.element_bits, 8);
    const bool is_long =
        !schedule_.holds(kLongestDot - without_short_tiles(loops.extent(loops.at(2))));
    const int lanes = width_ * policy_.target.vector_bytes / size_of(graph_[product_].dtype);
    // Where a table of 16 is one register, plain decoding keeps up with memory.
    const bool may_take_words = packing && dtype == DType::Float32 && layout_.is_computed &&
                                layout_.element_bits <= 8 && policy_.target.registers_in_table != 1;
    const std::optional<FactoredK> words =
        may_take_words ? factor_k_by_words(schedule_, stage_, many_, lanes) : std::nullopt;

    const bool has_whole_groups = sym::is_multiple(loops.extent(many), streams(words.has_value()));
    const auto [strip, line] = loops.split_whole(few, lines_);
    const auto [group, stream] = loops.split_whole(many, streams(words.has_value()));
    loops.move_outermost([&, outer = group](int axis) { return loops.at(axis) == outer; });
    FactoredK k =
        words ? *words : pack_and_factor_k(packing, lanes * factors_in_lane(policy_.target, dtype));
    if (is_long) {
      NamedLoops::Loop& outermost = k.serial.empty() ? k.vector : k.serial.front();
      const int64_t inside = example_iterations(schedule_, stage_, loops.position(outermost) + 1);
      outermost = loops.split(outermost, std::max<int64_t>(kLongestDot / inside, 1)).inner;
    }
    loops.move_innermost(k.serial);
    loops.move_innermost({k.vector});
    loops.move_innermost(k.unrolled);
    loops.move_innermost({line, stream});
    loops.vectorize(k.vector, k.lanes);
    partition_at_pieces(schedule_, stage_);
    if (words) pack_for_words(schedule_, stage_, many_, packing.value());
    const int64_t ahead =
        std::max(kLinePrefetchBytes / line_bytes, loops.example_iterations(stream));
    if (policy_.prefetches)
      read_ahead(schedule_, stage_, first_factor(schedule_, stage_, many_), many_, {ahead, 0});
    if (has_whole_groups && !words)
      compute_shared_values_ahead(k.vector, loops.inside(group), ahead);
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
    const int lanes = policy_.target.vector_bytes / size_of(graph_[product_].dtype);
    loops.move_innermost({group, strip, many, line, member});
    // Whole vectors show which lanes share an element in memory, as the fields of a word do.
    loops.vectorize(layout_.is_computed ? loops.split(many, lanes).inner : many, lanes);
    const graph::Node& operand = graph_[graph_[product_].operands[axis_of(many_, 2)]];
    const int64_t long_bytes =
        schedule_.example(sym::product(operand.shape)) * size_of(operand.dtype);
    // With so many streams, prefetching what is in cache costs a third of the speed.
    if (policy_.prefetches && 2 * long_bytes > policy_.target.shared_cache_bytes) {
      read_ahead(schedule_, stage_, first_factor(schedule_, stage_, many_), many_, {0, k_at_once});
    }
    partition_at_pieces(schedule_, stage_);
  }

 private:
  /// How many lines of the long operand the registers can take at once.
  int64_t streams(bool takes_words) const {
    const DType dtype = operand_a(graph_, product_).dtype;
    const int64_t parts =
        dtype == DType::BFloat16 && policy_.target.dot_product(dtype) == nullptr ? 2 : 1;
    const int64_t registers = policy_.target.vector_registers / width_;
    // The totals of words are seldom touched, and may spill.
    const int64_t fitting =
        takes_words ? registers / 2 / lines_ : (registers - 2 * parts + 1) / (lines_ + parts);
    return std::min({std::max<int64_t>(fitting, 1), kStreams,
                     extent_of(schedule_, product_, many_).as_constant().value_or(kStreams)});
  }

  /// The few lines are packed first, so that only the other operand's reshapes divide K.
  FactoredK pack_and_factor_k(std::optional<Anchor> packing, int lanes) {
    const OperandLayout layout = layout_of(schedule_, product_, few_);
    if (packing && extent_of(schedule_, product_, many_) != 1 &&
        (layout.is_computed || !layout.is_dense_along_k))
      pack_operand(schedule_, stage_, few_, *packing, {.k_multiple = layout.k_period}, policy_);
    return factor_k(schedule_, stage_, lanes, kMostUnrolledAlongK);
  }

  /// What the lanes of `vector` share, such as a group's widened scale, would be computed one value
  /// at a time. So a stage at `anchor` computes it in vectors, and the product only loads it.
  void compute_shared_values_ahead(NamedLoops::Loop vector, Anchor anchor, int64_t lines_ahead) {
    const Trace trace = schedule_.trace_operand(stage_, many_, schedule_.scope_of_body(stage_));
    const std::vector<bool> in_lanes = changes_with(trace, graph_, vector);
    const std::vector<Axis> axes = schedule_[stage_].axes;
    const auto outer_k = std::ranges::find(axes, Role::Reduced, &Axis::role);
    const std::vector<bool> along_k = changes_with(trace, graph_, outer_k->variable);
    std::set<Value> shared;
    for (size_t user = 0; user < trace.uses.size(); ++user) {
      for (const int k : trace.uses[user].operands) {
        const Use& use = trace.uses[k];
        const auto has_lanes = [&](const Expr& position) { return position.contains(vector); };
        if (in_lanes[user] && !in_lanes[k] && along_k[k] && !use.buffer &&
            std::ranges::none_of(use.index, has_lanes)) {
          shared.insert(use.value);
        }
      }
    }
    for (const Value value : shared | std::views::reverse) {
      const std::optional<Window> window = schedule_.window(value, anchor);
      const int64_t most = policy_.target.tuning.largest_table_bytes / size_of(graph_[value].dtype);
      if (!window || !schedule_.holds(most - sym::product(window->extents))) continue;
      const int copy = schedule_.compute_at(value, anchor);
      bind_inner_loops(schedule_, copy, policy_);
      if (!policy_.prefetches) continue;
      const Axis& group = axes[anchor.depth - 1];
      const int64_t streams = axes.back().extent.constant_term();
      for (const Access& load : accesses(schedule_, copy)) {
        const Expr step = sym::factor_out(load.offset, sym::Atom(group.variable)).slope;
        if (load.is_store || step == 0 || step.varies()) continue;
        schedule_.prefetch(copy, {.buffer = load.buffer,
                                  .offset = step * (2 * lines_ahead / streams),
                                  .follows_loads = true});
      }
    }
  }

  Schedule& schedule_;
  int stage_;
  const Policy& policy_;
  GemmAxis few_;
  GemmAxis many_ = other(few_);
  const graph::Graph& graph_ = schedule_.graph();
  Value product_ = schedule_[stage_].results.front().tensor;
  OperandLayout layout_ = layout_of(schedule_, product_, many_);
  int width_ = registers_in_vector(layout_, policy_.target);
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
