#include "segment/reductions/split_k.h"

#include <algorithm>
#include <utility>

#include "schedule/ir/segment.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::segment {
namespace {

/// About the smallest tile of a result that a thread, or a GPU's block, multiplies at full speed.
constexpr int64_t kTileEdge = 64;
/// A shorter block of K would not outweigh the storing and adding of its results.
constexpr int64_t kShortestBlock = 512;
constexpr int64_t kFewestParts = 4;

/// The length of a block, if K should be split.
std::optional<int64_t> block_of_k(const Shape& a, const Shape& b, const Example& example) {
  const Tuning& tuning = example.target.tuning;
  const auto size = [&](const Expr& extent) { return example.assumptions.example(extent); };
  const int64_t m = size(a.rbegin()[1]);
  const int64_t n = size(b.back());
  const int64_t k = size(a.back());
  const Expr batch = sym::product(std::span(a).first(a.size() - 2));
  const int64_t tiles = size(batch) * divide_up(m, kTileEdge) * divide_up(n, kTileEdge);
  if (tiles * kFewestParts > tuning.fewest_rows) return std::nullopt;

  const int64_t lines = std::min(m, kTileEdge) + std::min(n, kTileEdge);
  const int64_t block = power_of_two_above(std::max(
      {k * tiles / (2 * tuning.fewest_rows), tuning.least_block_elements / lines, kShortestBlock}));
  const Expr results = sym::floor_div(a.back(), block) * batch * a.rbegin()[1] * b.back();
  const bool pays = example.assumptions.holds(
      sym::min(a.back() - kFewestParts * block, tuning.most_partial_results - results));
  return pays ? std::optional(block) : std::nullopt;
}

}  // namespace

std::optional<Value> add_with_k_split(Graph& graph, const graph::Matmul& matmul,
                                      const std::vector<Value>& operands, const Example& example) {
  Shape a = graph[operands[0]].shape;
  Shape b = graph[operands[1]].shape;
  const std::optional<int64_t> block = block_of_k(a, b, example);
  if (!block) return std::nullopt;

  // Unless the blocks are known to fill K, the last is a GEMM of its own, which is never empty.
  const int rank = static_cast<int>(a.size());
  const Expr k = a.back();
  const Expr count = sym::exact_quotient(k, *block).value_or(sym::floor_div(k - 1, *block));
  const Expr covered = count * *block;
  const auto part_of = [&](int operand, const Expr& start, const Expr& extent) {
    return graph.add(graph::Slice{rank - 1 - operand, start, extent}, {operands[operand]});
  };
  Shape result = a;
  result.back() = b.back();
  a.back() = b[rank - 2] = *block;
  a.insert(a.end() - 1, count);
  b.insert(b.end() - 2, count);
  std::vector<int> blocks_first = schedule::natural_order(rank + 1);
  std::swap(blocks_first[rank - 2], blocks_first[rank - 1]);

  const Value parts = graph.add(
      matmul, {graph.add(graph::Permute{blocks_first}, {graph.reshape(part_of(0, 0, covered), a)}),
               graph.reshape(part_of(1, 0, covered), b)});
  const Value sum = graph.reshape(graph.add(Reduce{Op::Add, {rank - 2}}, {parts}), result);
  if (covered == k) return sum;
  const Value last =
      graph.add(matmul, {part_of(0, covered, k - covered), part_of(1, covered, k - covered)});
  return graph.apply(Op::Add, {sum, last});
}

}  // namespace frit::segment
