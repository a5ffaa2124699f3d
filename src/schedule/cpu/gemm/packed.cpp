#include <algorithm>
#include <numeric>

#include "schedule/cpu/gemm/gemm.h"
#include "schedule/cpu/gemm/k_blocks.h"
#include "schedule/cpu/gemm/micro_kernel.h"
#include "schedule/cpu/gemm/operands.h"
#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;
using Loop = NamedLoops::Loop;

/// With M this short, packing B would take much of the time; likewise N and A.
constexpr int64_t kShortAxis = kMostLinesInOneTile;
/// A shorter K does not make up for an epilogue that reads its tile transposed.
constexpr int64_t kShortestKToTranspose = 192;
/// A wider band reads the strips less often, but leaves the cache room for less of K.
constexpr int64_t kWidestBand = 256;
/// Up to this many lines, a narrow band saves more in packing than it costs in reading strips.
constexpr int64_t kMostLinesForNarrowBand = 1024;
/// A larger result leaves the cache, and must be stored in long runs.
constexpr int64_t kMostResultsForNarrowBand = int64_t{2} << 20;
constexpr int64_t kPanelsInNarrowestBand = 4;
/// For each thread. It is meant to stay in the shared cache.
constexpr int64_t kMostKeptPanelBytes = int64_t{4} << 20;
/// Enough lines for a block of panels to be worth fetching, and to be worth packing.
constexpr int64_t kLinesOverKeptPanels = 96;
constexpr int64_t kLinesOverPackedBlocks = 384;
/// With more strips, waiting for a block's panels is a small part of using them.
constexpr int64_t kMostStripsToPrefetchIn = 256;
/// After more blocks than this the epilogue hardly counts, and its lines would only crowd the
/// cache.
constexpr int64_t kMostBlocksToPrefetchFor = 2;

/// The axis for vectors to run along. Packing the weight of a linear layer would transpose it, so
/// with a short M it is better broadcast from where it is, and read just once.
GemmAxis vector_axis(const Schedule& schedule, GemmAxis stored) {
  const Value product = products_in(schedule.graph()).front();
  // Panels are read as they are. So are windows, whose runs along K only a strip has.
  const OperandLayout second = layout_of(schedule, product, GemmAxis::N);
  if ((second.panel_width && !second.is_dense_across_k) ||
      layout_of(schedule, product, GemmAxis::M).k_run)
    return GemmAxis::N;
  const bool may_transpose = layout_of(schedule, product, stored).is_dense_along_k &&
                             schedule.example(operand_a(schedule.graph(), product).shape.back()) >=
                                 kShortestKToTranspose &&
                             schedule.example(extent_of(schedule, stored)) > kShortAxis;
  const Expr& lines = extent_of(schedule, other(stored));
  return may_transpose && schedule.assumptions().decide(kShortAxis - lines) ? other(stored)
                                                                            : stored;
}

class PackedGemm {
 public:
  PackedGemm(Schedule& schedule, const Policy& policy, GemmAxis stored)
      : schedule_(schedule), policy_(policy), stored_(stored) {}

  void run() {
    const TileDepths depths = tile();
    fill_tiles(schedule_, policy_, depths, [&](Value product) { add_stage(product, depths); });
  }

 private:
  const MatrixInstruction* dot_product_for(Value product) const {
    return policy_.target.dot_product(operand_a(graph_, product).dtype);
  }

  /// The width of the panels that the operands along the vectors lie in, if they need no packing.
  std::optional<int64_t> find_panels() const {
    const std::optional<int64_t> width =
        layout_of(schedule_, products_.front(), across_).panel_width;
    const auto is_ready = [&](Value product) {
      const DType dtype = graph_[product].dtype;
      return layout_of(schedule_, product, across_).panel_width == width &&
             operand_a(graph_, product).dtype == dtype &&
             width.value() * size_of(dtype) % policy_.target.vector_bytes == 0;
    };
    return width && width_.is_constant() && std::ranges::all_of(products_, is_ready) ? width
                                                                                     : std::nullopt;
  }

  Registers registers_for(Value product) const {
    const int lanes = policy_.target.vector_bytes / size_of(graph_[product].dtype);
    const bool is_short = schedule_.example(width_) <= kShortAxis;
    return choose_registers(policy_.target, lanes,
                            width_.as_constant().value_or(is_short ? 2 * lanes : kAnyExtent),
                            height_.as_constant().value_or(kAnyExtent),
                            panel_width_ ? Padding::NotAlongVectors : Padding::Allowed);
  }

  /// What one line of every product's panels takes.
  Expr packed_line_bytes() const {
    Expr bytes;
    for (const Value product : products_) {
      const graph::Node& operand = operand_a(graph_, product);
      const MatrixInstruction* dot = dot_product_for(product);
      const DType dtype = dot != nullptr ? dot->factors : graph_[product].dtype;
      bytes = bytes + operand.shape.back() * size_of(dtype);
    }
    return bytes;
  }

  /// A band that fits the core's cache is still there after it has been packed.
  int64_t widest_band(const Registers& registers) const {
    if (across_ != stored_ && schedule_.example(width_) <= kShortAxis) return kShortAxis;
    const int64_t lines = schedule_.example(height_);
    const auto is_read_in_place = [&](Value product) {
      const OperandLayout layout = layout_of(schedule_, product, down_);
      return layout.is_dense_along_k && !layout.is_computed &&
             operand_a(graph_, product).dtype == graph_[product].dtype;
    };
    const int64_t results = lines * schedule_.example(width_);
    if (lines <= kShortAxis || lines > kMostLinesForNarrowBand ||
        results > kMostResultsForNarrowBand || !std::ranges::all_of(products_, is_read_in_place)) {
      return kWidestBand;
    }
    const int64_t fitting =
        policy_.target.core_cache_bytes / 2 / schedule_.example(packed_line_bytes());
    return std::min(std::max(fitting, kPanelsInNarrowestBand * registers.width()), kWidestBand);
  }

  /// With nothing to pack, a band is as wide as stays in the core's cache for all of K. A tile is
  /// then one strip, so that threads get equal shares.
  TileDepths tile_over_panels(const Registers& registers) {
    const int64_t width = width_.constant_term();
    const int64_t narrowest = std::min(registers.width() * kPanelsInNarrowestBand, width);
    const int64_t fitting =
        policy_.target.core_cache_bytes / 2 / schedule_.example(packed_line_bytes());
    int64_t widest = std::clamp(fitting, narrowest, 3 * kWidestBand);
    // Few strips leave threads only the bands to divide.
    if (schedule_.assumptions().decide(kShortAxis - height_))
      widest = std::min(widest, std::max(width / 2, registers.width()));
    const int64_t equal = divisor_up_to(width, widest, registers.width()).value();
    const TileEdge band = 2 * equal >= std::min(widest, width)
                              ? TileEdge{across_, equal, equal}
                              : TileEdge{across_, widest, registers.width()};
    const int64_t lines = band.most <= fitting ? registers.lines : kLinesOverKeptPanels;
    const TileDepths depths = tile_products(schedule_, band, {down_, lines, registers.lines});

    const int64_t all_panels =
        schedule_.example(packed_line_bytes() * width_ * graph_[products_.front()].shape.front());
    if (layout_of(schedule_, products_.front(), down_).interleaves_batch &&
        all_panels <= policy_.target.core_cache_bytes) {
      NamedLoops(schedule_, 0).move_outermost([&](int axis) {
        return axis > 0 && axis < depths.tile;
      });
    }
    return depths;
  }

  TileDepths tile() {
    const Registers registers = registers_for(products_.front());
    if (panel_width_) return tile_over_panels(registers);
    const int64_t widest = widest_band(registers);
    const Expr band_bytes =
        packed_line_bytes() * std::min(width_.as_constant().value_or(widest), widest);
    keeps_panels_ = !schedule_.assumptions().decide(kShortAxis - height_) &&
                    schedule_.holds(kMostKeptPanelBytes - band_bytes);
    const int64_t lines = keeps_panels_ ? kLinesOverKeptPanels : kLinesOverPackedBlocks;
    return tile_products(schedule_, {across_, widest, registers.width()},
                         {down_, lines, registers.lines});
  }

  /// Each panel prefetches a share of K, or all of it if it may be the only panel.
  void prefetch_next_strip(NamedLoops& loops, Loop panel, Loop step, int64_t lines) {
    const Element first = first_factor(schedule_, loops.stage(), down_);
    const Expr& k = first.index[axis_of(across_, static_cast<int>(first.index.size()))];
    const int64_t stride = sym::factor_out(k, sym::Atom(step)).slope.constant_term();
    const bool may_be_one = across_ != stored_ && !loops.extent(panel).is_constant();
    const int64_t panels = may_be_one ? 1 : loops.example_iterations(panel);
    const int64_t share = divide_up(loops.example_iterations(step) * stride, panels);
    const Expr taken = step * Expr(stride);
    const auto slowing = power_of_two_below(panels);
    const Expr wanted = panels == 1 ? taken : panel * Expr(share) + sym::floor_div(taken, slowing);
    for (int64_t next = lines; next < 2 * lines; ++next) {
      prefetch_operand(schedule_, loops.stage(), first, down_, {next, wanted - taken}, step);
    }
  }

  /// Whether the bound micro-kernel finds whole vectors in the operand's own memory.
  bool reads_whole_vectors(int stage) const {
    const sym::Scope scope = schedule_.scope_of_body(stage);
    const Use load = schedule_.trace_operand(stage, across_, scope).uses.front();
    return pattern_along(load.offset, schedule_[stage].vector_loop().variable) == Pattern::Dense;
  }

  /// The strips that use a block of panels each prefetch a share of the next block.
  void prefetch_next_panels(NamedLoops& loops, const KLoops& k_loops, Loop strip, int64_t band,
                            const Registers& registers) {
    const int stage = loops.stage();
    const Element first = first_factor(schedule_, stage, across_);
    const auto rank = static_cast<int>(first.index.size());
    const Expr& k = first.index[axis_of(down_, rank)];
    const Expr blocks = k_loops.block ? loops.extent(*k_loops.block) : 1;
    const Expr block = k_loops.block ? Expr(*k_loops.block) : 0;
    const Expr length = k_loops.block ? sym::factor_out(k, sym::Atom(*k_loops.block)).slope
                                      : operand_a(graph_, products_.front()).shape.back();
    const Expr taken = k - block * length;
    const Expr line = schedule_[stage].in_first_copy(
        schedule_[stage].results.front().destination[axis_of(down_, rank)]);
    const int64_t strips = k_loops.block ? loops.example_iterations(strip)
                                         : divide_up(schedule_.example(height_), registers.lines);
    const int64_t bytes = schedule_.example(sym::product(graph_[first.value].shape)) *
                          size_of(graph_[first.value].dtype);
    if (strips > kMostStripsToPrefetchIn || bytes <= policy_.target.core_cache_bytes) return;
    const Expr turn = k_loops.block ? Expr(strip) : sym::floor_div(line, registers.lines);
    const int64_t pace = power_of_two_below(strips);
    const Expr wanted =
        turn * divide_up(schedule_.example(length), strips) + sym::floor_div(taken, pace);
    const Expr wraps = sym::floor_div(block + 1, blocks);
    const Expr next = (block + 1 - wraps * blocks) * length;
    for (int64_t column = 0; column < registers.width();
         column += kCacheLineBytes / size_of(graph_[first.value].dtype)) {
      for (int64_t row = 0; row * pace < loops.example_iterations(k_loops.unrolled); ++row) {
        prefetch_operand(schedule_, stage, first, across_,
                         {wraps * band + column, next + wanted + row - k}, k_loops.step);
      }
    }
  }

  void add_stage(Value product, TileDepths depths) {
    const Registers registers = registers_for(product);
    const int stage = schedule_.compute_product_at(product, depths.tile, across_);
    NamedLoops loops(schedule_, stage);
    const Loop width = loops.at(axis_of(across_, 2));
    const MatrixInstruction* dot = dot_product_for(product);
    const DType dtype = dot != nullptr && schedule_.group_k(stage, 2, dot->k)
                            ? dot->factors
                            : graph_[product].dtype;

    // A group of factors is as wide as its sum.
    const int64_t band = std::max(loops.example_iterations(width), registers.width());
    const OperandLayout layout = layout_of(schedule_, product, down_);
    const int64_t panel_period = layout_of(schedule_, product, across_).k_period;
    const bool widens = dtype != operand_a(graph_, product).dtype;
    const bool walks_runs =
        layout.k_run && panel_period == 1 && schedule_[stage].contract().k_at_once == 1;
    const bool copies_strips =
        layout.is_dense_along_k && (widens || layout.is_computed || (layout.k_run && !walks_runs));
    const int64_t most =
        std::min(policy_.target.core_cache_bytes / 2 / (band * size_of(graph_[product].dtype)),
                 kLongestBlock);
    const KLoops k_loops = walks_runs ? split_k_by_runs(loops, schedule_, policy_.target, most,
                                                        *layout.k_run, !copies_strips)
                                      : split_k(loops, schedule_, policy_.target, most,
                                                std::lcm(layout.k_period, panel_period));
    const auto [strip, panel] =
        bind_micro_kernel(loops, across_, {k_loops.step, k_loops.unrolled}, registers, k_loops.run);

    const bool packs = !panel_width_ || !reads_whole_vectors(stage);
    if (policy_.prefetches) {
      // A strip that is read in place arrives while its first panel is multiplied.
      if (copies_strips && !layout.k_run && loops.extent(k_loops.unrolled) != 1) {
        prefetch_next_strip(loops, panel, k_loops.step, registers.lines);
      }
      if (!packs) prefetch_next_panels(loops, k_loops, strip, band, registers);
      const int64_t blocks = k_loops.block ? loops.example_iterations(*k_loops.block) : 1;
      if (across_ == stored_ && blocks <= kMostBlocksToPrefetchFor && product == products_.back()) {
        prefetch_for_epilogue(schedule_, stage, panel, stored_, registers.lines, registers.width());
      }
    }

    const Anchor in_block = k_loops.block ? loops.inside(*k_loops.block) : Anchor{stage, 0};
    if (packs) {
      pack_operand(schedule_, stage, across_, keeps_panels_ ? Anchor{0, depths.band} : in_block,
                   {.width = registers.width(), .dtype = dtype, .k_multiple = panel_period},
                   policy_);
    }
    // A transpose takes more lines at a time than a strip has, so it packs a whole block.
    if (copies_strips || !layout.is_dense_along_k) {
      pack_operand(schedule_, stage, down_, copies_strips ? loops.inside(strip) : in_block,
                   {.dtype = dtype, .k_multiple = layout.k_period}, policy_);
    }
  }

  Schedule& schedule_;
  const Policy& policy_;
  GemmAxis stored_;
  const graph::Graph& graph_ = schedule_.graph();
  std::vector<Value> products_ = products_in(graph_);
  /// The axis that vectors run along, the other one, and their extents.
  GemmAxis across_ = vector_axis(schedule_, stored_);
  GemmAxis down_ = other(across_);
  Expr width_ = extent_of(schedule_, across_);
  Expr height_ = extent_of(schedule_, down_);
  std::optional<int64_t> panel_width_ = find_panels();
  /// Whether a band's panels are packed whole, for all its tiles. If not, each tile packs a block
  /// at a time.
  bool keeps_panels_ = false;
};

}  // namespace

void schedule_packed_gemm(Schedule& schedule, const Policy& policy, GemmAxis stored) {
  PackedGemm(schedule, policy, stored).run();
}

}  // namespace frit::schedule
