#include "schedule/cpu/packed_products.h"

#include <algorithm>

#include "schedule/cpu/gemm_operands.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;
using Loop = NamedLoops::Loop;

/// With up to this many lines on one side, packing the other would take much of the time.
constexpr int64_t kShortSide = 128;
/// Fewer terms do not make up for an epilogue that reads its tile across.
constexpr int64_t kFewestTermsToTurn = 192;
/// A wider band reads the strips less often, but leaves the cache room for fewer terms.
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
/// Rounding errors grow with the length of a block's sums.
constexpr int64_t kLongestBlock = 2048;
constexpr int64_t kUnrolledTerms = 4;
/// After more blocks than this the epilogue hardly counts, and its lines would only crowd the
/// cache.
constexpr int64_t kMostBlocksToPrefetchFor = 2;
/// Each line of a strip takes an address register.
constexpr int64_t kMostLines = 8;
constexpr int64_t kMostVectors = 4;
/// Two multiply-adds start in each cycle, and take four; so do two loads.
constexpr int64_t kSumsInFlight = 8;

bool takes_pairs(const graph::Graph& graph, Value product, const Target& target) {
  return target.has_dot_product(graph[graph[product].operands[0]].dtype);
}

/// How much of the work on tiles of `size` is wanted. An extent that varies counts as `typical`.
double useful_share(const Expr& extent, int64_t size, int64_t typical) {
  const int64_t count = extent.as_constant().value_or(typical);
  const int64_t tiles = divide_up(count, size);
  return static_cast<double>(count) / static_cast<double>(tiles * size);
}

}  // namespace

PackedProducts::PackedProducts(Schedule& schedule, const Policy& policy, Side stored)
    : schedule_(schedule),
      policy_(policy),
      products_(products_in(schedule.graph())),
      stored_(stored),
      across_(vector_side()) {}

// The weight of a linear layer would have to be turned to be packed. With few rows it is better
// broadcast from where it is, and read just once.
Side PackedProducts::vector_side() const {
  sym::Assumptions& assumptions = schedule_.assumptions();
  const graph::Graph& graph = schedule_.graph();
  const Expr& lines = extent_of(schedule_, other(stored_));
  const Expr& terms = graph[graph[products_.front()].operands[0]].shape.back();
  const bool may_turn = layout_of(schedule_, products_.front(), stored_).is_dense_along_terms &&
                        assumptions.example(terms) >= kFewestTermsToTurn &&
                        assumptions.example(extent_of(schedule_, stored_)) > kShortSide;
  return may_turn && assumptions.decide(kShortSide - lines) ? other(stored_) : stored_;
}

PackedProducts::Registers PackedProducts::registers_for(Value product) const {
  const int lanes = policy_.target.vector_bytes / size_of(schedule_.graph()[product].dtype);
  const Expr& width = extent_of(schedule_, across_);
  const Expr& height = extent_of(schedule_, other(across_));
  const bool is_short = schedule_.assumptions().example(width) <= kShortSide;
  constexpr int64_t kDividesAll = int64_t{840} * 192;

  Registers best;
  double best_rate = 0;
  for (int64_t vectors = 1; vectors <= kMostVectors; ++vectors) {
    // Beside the sums there are the vectors themselves, and one broadcast.
    const int64_t most =
        std::min((policy_.target.vector_registers - vectors - 1) / vectors, kMostLines);
    for (int64_t lines = 1; lines <= most; ++lines) {
      const auto sums = static_cast<double>(vectors * lines);
      const auto loads = static_cast<double>(vectors + lines);
      // The panel comes from the second-level cache, so its loads cost more.
      const double cycles = std::max({sums, loads, double{kSumsInFlight}}) +
                            static_cast<double>(3 * vectors + lines) / 8;
      const double rate = sums / cycles *
                          useful_share(width, vectors * lanes, is_short ? 2 * lanes : kDividesAll) *
                          useful_share(height, lines, kDividesAll);
      if (rate <= best_rate) continue;
      best_rate = rate;
      best = {lanes, vectors, lines};
    }
  }
  return best;
}

Expr PackedProducts::packed_line_bytes() const {
  const graph::Graph& graph = schedule_.graph();
  Expr bytes;
  for (const Value product : products_) {
    const graph::Node& operand = graph[graph[product].operands[0]];
    const DType dtype =
        takes_pairs(graph, product, policy_.target) ? operand.dtype : graph[product].dtype;
    bytes = bytes + operand.shape.back() * size_of(dtype);
  }
  return bytes;
}

// A band that fits the core's cache is multiplied from where packing has left it.
int64_t PackedProducts::widest_band(const Registers& registers) const {
  if (across_ != stored_) return kShortSide;
  const sym::Assumptions& assumptions = schedule_.assumptions();
  const int64_t lines = assumptions.example(extent_of(schedule_, other(across_)));
  const auto is_read_in_place = [&](Value product) {
    const OperandLayout layout = layout_of(schedule_, product, other(across_));
    const graph::Node& operand = schedule_.graph()[schedule_.graph()[product].operands[0]];
    return layout.is_dense_along_terms && !layout.is_cast && !is_half(operand.dtype);
  };
  const int64_t results = lines * assumptions.example(extent_of(schedule_, across_));
  if (lines <= kShortSide || lines > kMostLinesForNarrowBand ||
      results > kMostResultsForNarrowBand || !std::ranges::all_of(products_, is_read_in_place)) {
    return kWidestBand;
  }
  const int64_t fitting =
      policy_.target.core_cache_bytes / 2 / assumptions.example(packed_line_bytes());
  return std::min(std::max(fitting, kPanelsInNarrowestBand * registers.width()), kWidestBand);
}

TileDepths PackedProducts::tile() {
  sym::Assumptions& assumptions = schedule_.assumptions();
  const Registers registers = registers_for(products_.front());
  const int64_t widest = widest_band(registers);
  const int64_t width = extent_of(schedule_, across_).as_constant().value_or(widest);
  const Expr band_bytes = packed_line_bytes() * std::min(width, widest);
  keeps_panels_ = !assumptions.decide(kShortSide - extent_of(schedule_, other(across_))) &&
                  assumptions.holds(kMostKeptPanelBytes - band_bytes);
  const int64_t lines = keeps_panels_ ? kLinesOverKeptPanels : kLinesOverPackedBlocks;
  return tile_products(schedule_, {across_, widest, registers.width()},
                       {other(across_), lines, registers.lines});
}

PackedProducts::TermLoops PackedProducts::split_terms(NamedLoops& loops, int64_t trip_bytes) {
  // For NEON's narrow vectors, LLVM starts the loads of later copies too early, and spills.
  const bool unrolls = policy_.target.vector_bytes > 16 &&
                       schedule_.assume_multiple(loops.stage(), 2, kUnrolledTerms);
  const int64_t copies = unrolls ? kUnrolledTerms : 1;
  const auto [step, unrolled] = loops.split(loops.at(2), copies);
  // Whole cache lines of a strip.
  const int64_t unit = kCacheLineBytes / size_of(DType::Float32) / copies;
  const int64_t trips = std::min(policy_.target.core_cache_bytes / 2 / trip_bytes, kLongestBlock);
  const int64_t most = std::max<int64_t>(trips / copies / unit, 1) * unit;
  const std::optional<int64_t> steps = loops.extent(step).as_constant();
  if (steps && *steps <= most) return {std::nullopt, step, unrolled};
  const auto [block, in_block] =
      loops.split(step, steps ? balanced_part(*steps, most, unit) : most);
  return {block, in_block, unrolled};
}

// Each panel fetches a share of the terms, or all of them if it may be the only one.
void PackedProducts::prefetch_next_strip(NamedLoops& loops, Loop panel, Loop step, int64_t lines) {
  const Side down = other(across_);
  const Element first = first_factor(schedule_, loops.stage(), down);
  const Expr& term = first.index[axis_of(across_, static_cast<int>(first.index.size()))];
  const int64_t stride = sym::factor_out(term, sym::Atom(step)).slope.constant_term();
  const bool may_be_one = across_ != stored_ && !loops.extent(panel).is_constant();
  const int64_t panels = may_be_one ? 1 : loops.example_trips(panel);
  const int64_t share = divide_up(loops.example_trips(step) * stride, panels);
  const Expr taken = step * Expr(stride);
  const auto slowing = power_of_two_below(panels);
  const Expr wanted = panels == 1 ? taken : panel * Expr(share) + sym::floor_div(taken, slowing);
  for (int64_t next = lines; next < 2 * lines; ++next) {
    prefetch_operand(schedule_, loops.stage(), first, down, {next, wanted - taken}, step);
  }
}

void PackedProducts::add_stage(Value product, TileDepths depths) {
  const graph::Graph& graph = schedule_.graph();
  const Side down = other(across_);
  const Registers registers = registers_for(product);
  const int stage = schedule_.compute_product_at(product, depths.tile, across_);
  NamedLoops loops(schedule_, stage);
  const Loop width = loops.at(axis_of(across_, 2));
  const Loop height = loops.at(axis_of(down, 2));
  const bool is_paired =
      takes_pairs(graph, product, policy_.target) && schedule_.pair_terms(stage, 2);

  // A pair of bfloat16 is as wide as its sum.
  const int64_t band = std::max(loops.example_trips(width), registers.width());
  const TermLoops terms = split_terms(loops, band * size_of(graph[product].dtype));
  const auto [strip, line] = loops.split_whole(height, registers.lines);
  const auto [panel, in_panel] = loops.split_whole(width, registers.width());
  const auto [vector, lane] = loops.split(in_panel, registers.lanes);
  loops.move_innermost({strip, panel, terms.step, lane, terms.unrolled, line, vector});
  loops.vectorize(lane, registers.lanes);

  const OperandLayout layout = layout_of(schedule_, product, down);
  const bool widens = !is_paired && is_half(graph[graph[product].operands[0]].dtype);
  const bool copies_strips = layout.is_dense_along_terms && (widens || layout.is_cast);
  if (policy_.prefetches) {
    // A strip that is read in place arrives while its first panel is multiplied.
    if (copies_strips && loops.extent(terms.unrolled) != 1) {
      prefetch_next_strip(loops, panel, terms.step, registers.lines);
    }
    const int64_t blocks = terms.block ? loops.example_trips(*terms.block) : 1;
    if (across_ == stored_ && blocks <= kMostBlocksToPrefetchFor && product == products_.back()) {
      prefetch_for_epilogue(schedule_, stage, panel, stored_, registers.lines, registers.width());
    }
  }

  const Anchor in_block = terms.block ? loops.inside(*terms.block) : Anchor{stage, 0};
  pack_operand(schedule_, stage, across_, keeps_panels_ ? Anchor{0, depths.band} : in_block,
               {registers.width(), !is_paired}, policy_);
  // Turning takes more lines at a time than a strip has.
  if (copies_strips || !layout.is_dense_along_terms) {
    pack_operand(schedule_, stage, down, copies_strips ? loops.inside(strip) : in_block,
                 {1, widens}, policy_);
  }
}

}  // namespace frit::schedule
