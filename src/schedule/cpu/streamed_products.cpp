#include "schedule/cpu/streamed_products.h"

#include <algorithm>

#include "schedule/cpu/gemm_operands.h"
#include "schedule/ir/named_loops.h"
#include "support/rounding.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

constexpr int64_t kMostFewLines = 8;
constexpr int64_t kMostLinesAtOnce = 4;
/// Lines of the long operand that are read side by side.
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

}  // namespace

std::optional<Side> side_with_few_lines(const Schedule& schedule) {
  sym::Assumptions& assumptions = schedule.assumptions();
  const auto example = [&](Side side) { return assumptions.example(extent_of(schedule, side)); };
  const Side shorter = example(Side::Columns) < example(Side::Rows) ? Side::Columns : Side::Rows;
  for (const Side side : {shorter, other(shorter)}) {
    if (assumptions.decide(kMostFewLines - extent_of(schedule, side))) return side;
  }
  return std::nullopt;
}

bool StreamedProducts::runs_along_terms(Value product) const {
  const OperandLayout layout = layout_of(schedule_, product, other(few_));
  return layout.is_dense_along_terms || extent_of(schedule_, other(few_)) == 1;
}

int64_t StreamedProducts::lines_at_once() const {
  const Expr& lines = extent_of(schedule_, few_);
  if (schedule_.assumptions().decide(1 - lines)) return 1;
  return balanced_part(lines.as_constant().value_or(kMostLinesAtOnce), kMostLinesAtOnce, 1);
}

int64_t StreamedProducts::long_bytes(Value product) const {
  const graph::Graph& graph = schedule_.graph();
  const graph::Node& operand = graph[graph[product].operands[few_ == Side::Rows ? 1 : 0]];
  return schedule_.assumptions().example(sym::product(operand.shape)) * size_of(operand.dtype);
}

TileDepths StreamedProducts::tile() {
  const Value first = products_in(schedule_.graph()).front();
  TileEdge many{other(few_), kDotsInTile, kDotsInTile};
  if (!runs_along_terms(first)) {
    const sym::Assumptions& assumptions = schedule_.assumptions();
    const int64_t lines = assumptions.example(sym::product(schedule_.graph()[first].shape)) /
                          assumptions.example(extent_of(schedule_, few_));
    const auto wanted = power_of_two_above(lines / kFewestScaledTiles);
    many.most = std::clamp(wanted, kNarrowestScaledTile, kWidestScaledTile);
    many.unit = kCacheLineBytes / size_of(DType::BFloat16);
  }
  return tile_products(schedule_, {few_, lines_at_once() == 1 ? 1 : kMostFewLines}, many);
}

void StreamedProducts::add_stage(Value product, TileDepths depths) {
  if (runs_along_terms(product)) {
    add_dot_products(product, depths);
  } else {
    add_scaled_lines(product, depths);
  }
}

void StreamedProducts::add_dot_products(Value product, TileDepths depths) {
  const graph::Graph& graph = schedule_.graph();
  const int stage = schedule_.compute_product_at(product, depths.tile, stored_);
  NamedLoops loops(schedule_, stage);
  const NamedLoops::Loop few = loops.at(axis_of(few_, 2));
  const NamedLoops::Loop many = loops.at(axis_of(other(few_), 2));
  NamedLoops::Loop term = loops.at(2);

  // Even without an instruction for pairs, splitting them costs less than widening each.
  const bool is_paired = graph[graph[product].operands[0]].dtype == DType::BFloat16;
  const int64_t parts = is_paired && !policy_.target.has_dot_product(DType::BFloat16) ? 2 : 1;
  const int64_t lines = lines_at_once();
  const int64_t streams =
      std::min({(policy_.target.vector_registers - 2 * parts + 1) / (lines + parts), kStreams,
                extent_of(schedule_, other(few_)).as_constant().value_or(kStreams)});
  const auto [strip, line] = loops.split_whole(few, lines);
  const auto [group, stream] = loops.split_whole(many, streams);
  loops.move_innermost({group, strip, term});
  if (!schedule_.assumptions().holds(4 * kSumChunk - loops.extent(term))) {
    term = loops.split(term, 4 * kSumChunk).inner;
  }
  loops.move_innermost({term, line, stream});
  loops.vectorize(term,
                  policy_.target.vector_bytes / (is_paired ? 2 : size_of(graph[product].dtype)));
  if (policy_.prefetches) {
    const int64_t line_bytes =
        loops.example_trips(term) * size_of(graph[graph[product].operands[0]].dtype);
    const int64_t ahead = std::max(kLinePrefetchBytes / line_bytes, streams);
    const Element first = first_factor(schedule_, stage, other(few_));
    for (int64_t next = ahead; next < ahead + streams; ++next) {
      prefetch_operand(schedule_, stage, first, other(few_), {next, 0});
    }
  }

  const OperandLayout layout = layout_of(schedule_, product, few_);
  if (extent_of(schedule_, other(few_)) != 1 && (layout.is_cast || !layout.is_dense_along_terms)) {
    pack_operand(schedule_, stage, few_, {0, depths.band}, {1, false}, policy_);
  }
}

void StreamedProducts::add_scaled_lines(Value product, TileDepths depths) {
  const int stage = schedule_.compute_product_at(product, depths.tile, other(few_));
  NamedLoops loops(schedule_, stage);
  const NamedLoops::Loop few = loops.at(axis_of(few_, 2));
  const NamedLoops::Loop many = loops.at(axis_of(other(few_), 2));
  const NamedLoops::Loop term = loops.at(2);

  // Each scale stays in a register, and so does each line's vector.
  const int64_t lines = lines_at_once();
  int64_t terms = kMostScaledLines;
  while ((lines + 1) * terms > policy_.target.vector_registers ||
         !schedule_.assume_multiple(stage, 2, terms)) {
    terms /= 2;
  }
  const auto [strip, line] = loops.split_whole(few, lines);
  const auto [group, member] = loops.split(term, terms);
  loops.move_innermost({group, strip, many, line, member});
  loops.vectorize(many, policy_.target.vector_bytes / size_of(schedule_.graph()[product].dtype));
  // With so many streams, prefetching what is in cache costs a third of the speed.
  if (policy_.prefetches && 2 * long_bytes(product) > policy_.target.shared_cache_bytes) {
    const Element first = first_factor(schedule_, stage, other(few_));
    for (int64_t next = terms; next < 2 * terms; ++next) {
      prefetch_operand(schedule_, stage, first, other(few_), {0, next});
    }
  }
}

}  // namespace frit::schedule
