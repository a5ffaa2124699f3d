#include "schedule/packed_products.h"

#include <algorithm>
#include <optional>

#include "schedule/named_loops.h"
#include "schedule/packing.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

/// With up to this many lines on one side, packing the other would take much of the time.
constexpr int64_t kShortSide = 128;
/// Fewer terms do not make up for an epilogue that reads its tile across.
constexpr int64_t kFewestTermsToTurn = 192;
/// A wider band reads the strips less often, but leaves the cache room for fewer terms.
constexpr int64_t kWidestBand = 256;
/// For each thread. It is meant to stay in the shared cache.
constexpr int64_t kMostKeptPanelBytes = int64_t{4} << 20;
/// Enough lines for a block of panels to be worth fetching, and to be worth packing.
constexpr int64_t kLinesOverKeptPanels = 96;
constexpr int64_t kLinesOverPackedBlocks = 384;
/// Rounding errors grow with the length of a block's sums.
constexpr int64_t kLongestBlock = 2048;
/// Each line of a strip takes an address register.
constexpr int64_t kMostLines = 8;
constexpr int64_t kMostVectors = 4;
/// Two multiply-adds start in each cycle, and take four; so do two loads.
constexpr int64_t kSumsInFlight = 8;

bool takes_pairs(const graph::Graph& graph, Value product, const Target& target) {
  return target.multiplies_pairs && graph[graph[product].operands[0]].dtype == DType::BFloat16;
}

/// How much of the work on tiles of `size` is wanted. An extent that varies counts as `typical`.
double useful_share(const Expr& extent, int64_t size, int64_t typical) {
  const int64_t count = extent.as_constant().value_or(typical);
  const int64_t tiles = (count + size - 1) / size;
  return static_cast<double>(count) / static_cast<double>(tiles * size);
}

}  // namespace

PackedProducts::PackedProducts(Schedule& schedule, const Target& target, Side stored)
    : schedule_(schedule),
      target_(target),
      products_(products_in(schedule.graph())),
      across_(vector_side(stored)) {}

// The weight of a linear layer would have to be turned to be packed. With few rows it is better
// broadcast from where it is, and read just once.
Side PackedProducts::vector_side(Side stored) const {
  sym::Assumptions& assumptions = schedule_.assumptions();
  const graph::Graph& graph = schedule_.graph();
  const Expr& lines = extent_of(schedule_, other(stored));
  const Expr& terms = graph[graph[products_.front()].operands[0]].shape.back();
  const bool may_turn = layout_of(schedule_, products_.front(), stored).is_dense_along_terms &&
                        assumptions.example(terms) >= kFewestTermsToTurn &&
                        assumptions.example(extent_of(schedule_, stored)) > kShortSide;
  return may_turn && assumptions.decide(kShortSide - lines) ? other(stored) : stored;
}

PackedProducts::Registers PackedProducts::registers_for(Value product) const {
  const int lanes = target_.vector_bytes / size_of(schedule_.graph()[product].dtype);
  const Expr& width = extent_of(schedule_, across_);
  const Expr& height = extent_of(schedule_, other(across_));
  const bool is_short = schedule_.assumptions().example(width) <= kShortSide;
  constexpr int64_t kDividesAll = int64_t{840} * 192;

  Registers best;
  double best_rate = 0;
  for (int64_t vectors = 1; vectors <= kMostVectors; ++vectors) {
    // Beside the sums there are the vectors themselves, and one broadcast.
    const int64_t most = std::min((target_.vector_registers - vectors - 1) / vectors, kMostLines);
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
    const DType dtype = takes_pairs(graph, product, target_) ? operand.dtype : graph[product].dtype;
    bytes = bytes + operand.shape.back() * size_of(dtype);
  }
  return bytes;
}

TileDepths PackedProducts::tile() {
  sym::Assumptions& assumptions = schedule_.assumptions();
  const Registers registers = registers_for(products_.front());
  const int64_t width = extent_of(schedule_, across_).as_constant().value_or(kWidestBand);
  const Expr band_bytes = packed_line_bytes() * std::min(width, kWidestBand);
  keeps_panels_ = !assumptions.decide(kShortSide - extent_of(schedule_, other(across_))) &&
                  assumptions.holds(kMostKeptPanelBytes - band_bytes);
  const int64_t lines = keeps_panels_ ? kLinesOverKeptPanels : kLinesOverPackedBlocks;
  return tile_products(schedule_, {across_, kWidestBand, registers.width()},
                       {other(across_), lines, registers.lines});
}

void PackedProducts::add_stage(Value product, TileDepths depths) {
  const graph::Graph& graph = schedule_.graph();
  const Side down = other(across_);
  const Registers registers = registers_for(product);
  const int stage = schedule_.compute_product_at(product, depths.tile, across_);
  NamedLoops loops(schedule_, stage);
  const NamedLoops::Loop width = loops.at(axis_of(across_, 2));
  const NamedLoops::Loop height = loops.at(axis_of(down, 2));
  NamedLoops::Loop term = loops.at(2);
  const bool is_paired = takes_pairs(graph, product, target_) && schedule_.pair_terms(stage, 2);

  // A pair of bfloat16 is as wide as its sum.
  const int64_t band = schedule_.assumptions().example(without_short_tiles(loops.extent(width)));
  const int64_t trip_bytes = std::max(band, registers.width()) * size_of(graph[product].dtype);
  const int64_t longest = std::min(target_.core_cache_bytes / 2 / trip_bytes, kLongestBlock);
  const Expr terms = loops.extent(term);
  std::optional<NamedLoops::Loop> block;
  if (!terms.is_constant() || terms.constant_term() > longest) {
    constexpr int64_t kUnit = 16;
    const auto parts = loops.split(
        term, balanced_part(terms.as_constant().value_or(longest / kUnit * kUnit), longest, kUnit));
    block = parts.outer;
    term = parts.inner;
  }
  const auto [strip, line] = loops.split_whole(height, registers.lines);
  const auto [panel, in_panel] = loops.split_whole(width, registers.width());
  const auto [vector, lane] = loops.split(in_panel, registers.lanes);
  loops.move_innermost({strip, panel, term, lane, line, vector});
  loops.vectorize(lane, registers.lanes);

  const Anchor in_block = block ? loops.inside(*block) : Anchor{stage, 0};
  pack_operand(schedule_, stage, across_, keeps_panels_ ? Anchor{0, depths.band} : in_block,
               {registers.width(), !is_paired}, target_);
  const OperandLayout layout = layout_of(schedule_, product, down);
  const bool widens = !is_paired && is_half(graph[graph[product].operands[0]].dtype);
  if (widens || layout.is_cast || !layout.is_dense_along_terms) {
    // Turning takes more lines at a time than a strip has.
    pack_operand(schedule_, stage, down,
                 layout.is_dense_along_terms ? loops.inside(strip) : in_block, {1, widens},
                 target_);
  }
}

}  // namespace frit::schedule
