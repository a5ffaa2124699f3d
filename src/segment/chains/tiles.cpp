#include "segment/chains/tiles.h"

#include <algorithm>

#include "schedule/ir/chain_passes.h"
#include "support/rounding.h"

namespace frit::segment {
namespace {

using Tile = graph::Matmul::Tile;

/// The rows of a tile fill whole vectors of any CPU, and whole tensor cores.
constexpr int64_t kRowUnit = 16;
constexpr int64_t kColumnsInBlock = 96;
static_assert(kColumnsInBlock % schedule::kColumnMultiple == 0);
/// A mask skips whole blocks, so with short ones little of a KV cache is read beyond its filled
/// part.
constexpr int64_t kColumnsForFewRows = 64;

constexpr int64_t kColumnsInSharedBlock = 64;
/// Each row of a shared tile has four threads, whose registers hold this much of a result.
constexpr int64_t kWidestSharedRowBytes = 1024;
/// So many more rows and columns leave room for padding, and for the operands to pass through.
constexpr int64_t kSharedMargin = 8;

/// With so many groups for each thread, an uneven division leaves little idle time.
constexpr int64_t kGroupsForEachThread = 4;
/// The scores are at least this many times as large as the groups' sums.
constexpr int64_t kScoresForEachSum = 16;
/// One thread takes so few scores about as fast as several would.
constexpr int64_t kMostSerialScores = 32 << 10;

/// The most rows that leave little of the last tile unused.
Tile tile_for_one_thread(const Expr& rows, const Example& example) {
  if (example.assumptions.decide(kMostFewLines - rows)) {
    return {rows.as_constant().value_or(kMostFewLines), kColumnsForFewRows,
            Tile::Kind::ColumnsInLanes};
  }
  const int64_t most = example.target.tuning.most_chain_rows;
  const int64_t count = rows.as_constant().value_or(most * most);
  const auto cost = [&](int64_t size) { return divide_up(count, size) * (size + kRowUnit / 4); };
  int64_t best = kRowUnit;
  for (int64_t size = best; size <= most; size += kRowUnit)
    best = std::ranges::min(size, best, {}, cost);
  return {best, kColumnsInBlock, Tile::Kind::RowsInLanes};
}

std::optional<Tile> shared_tile(const Expr& rows, const std::vector<ResultRow>& products,
                                const Example& example) {
  const Tuning& tuning = example.target.tuning;
  int64_t row_bytes = 0;
  for (const auto& [dtype, width] : products) {
    int64_t room = kColumnsInSharedBlock;
    while (width && room * size_of(dtype) <= kWidestSharedRowBytes &&
           !example.assumptions.holds(room - *width))
      room *= 2;
    if (room * size_of(dtype) > kWidestSharedRowBytes) return std::nullopt;
    row_bytes += (room + kSharedMargin) * size_of(dtype);
  }
  for (int64_t size = tuning.most_chain_rows; size >= kRowUnit; size /= 2) {
    const bool is_filled = size == kRowUnit || example.assumptions.decide(2 * rows - size - 1);
    if (is_filled && (size + kSharedMargin) * row_bytes <= tuning.shared_chain_bytes)
      return Tile{size, kColumnsInSharedBlock, Tile::Kind::Shared};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Tile> choose_chain_tile(const Expr& rows, const std::vector<ResultRow>& products,
                                      const Example& example) {
  if (example.target.tuning.shared_chain_bytes == 0) return tile_for_one_thread(rows, example);
  return shared_tile(rows, products, example);
}

std::optional<int64_t> count_row_groups(const Shape& shape, const Expr& width,
                                        const Example& example) {
  sym::Assumptions& assumptions = example.assumptions;
  if (assumptions.decide(kMostSerialScores - sym::product(shape))) return 1;
  const Expr batch = sym::product(std::span(shape).first(shape.size() - 2));
  const int64_t threads = example.target.threads;
  const auto is_balanced = [&](const Expr& groups) {
    return sym::exact_quotient(groups, threads) ||
           assumptions.decide(groups - kGroupsForEachThread * threads);
  };
  int64_t count = 1;
  while (!is_balanced(batch * count)) count *= 2;
  const Expr rows_in_group =
      sym::max(width * kScoresForEachSum, example.target.tuning.most_chain_rows);
  if (count > 1 && !assumptions.decide(shape.rbegin()[1] - rows_in_group * count))
    return std::nullopt;
  return count;
}

}  // namespace frit::segment
