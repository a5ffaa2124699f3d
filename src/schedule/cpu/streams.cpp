#include "schedule/cpu/streams.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <ranges>

#include "schedule/ir/access.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"
#include "target/target.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// A run of stores with ragged ends must be this long for most of its lines to be written whole.
constexpr int64_t kShortestStreamedRun = 8 * kCacheLineBytes;
/// About what one core has in flight while it waits for memory.
constexpr int64_t kPrefetchBytes = 4096;
/// Nothing prefetches the start of a loop, so the loop must be this many prefetch distances long.
constexpr int64_t kLeastLeadsInLoop = 8;
/// A load with less than this share of the largest access is a table, and stays in cache.
constexpr int64_t kLeastPrefetchedShare = 16;
/// In a smaller tensor, much that is fetched lies beyond its end, or in another thread's share.
constexpr int64_t kSmallestPrefetchedBytes = 64 * kPrefetchBytes;

bool has_slope(const Expr& offset, const Axis& axis, const Expr& slope) {
  const std::optional<sym::Linear> line = sym::as_linear(offset, axis.variable);
  return line && line->slope == slope;
}

/// The consecutive elements of an output that the innermost loops store before they jump.
struct OutputRun {
  Expr offset;
  Expr length;
  /// The loops that are not part of it.
  std::vector<Axis> outside;
  int64_t bytes = 0;
  bool fills_lines = false;
};

OutputRun run_of(const Schedule& schedule, int stage, const Result& result) {
  const sym::Scope scope = schedule.scope_of_body(stage);
  const Expr offset = sym::simplify(result.layout.offset(result.destination, scope), scope);
  std::vector<Axis> loops = schedule.loops_around(stage);
  Expr length = 1;
  while (true) {
    // The copies of an unrolled body run together, so they may come in any order.
    const auto next = std::ranges::find_if(loops.rbegin(), loops.rend(), [&](const Axis& axis) {
      return has_slope(offset, axis, length) || axis.binding != Binding::Unroll;
    });
    if (next == loops.rend() || !has_slope(offset, *next, length)) break;
    length = length * next->full_extent();
    loops.erase(std::next(next).base());
  }
  const Expr bytes = length * size_of(schedule.graph()[result.tensor].dtype);
  const int64_t example = schedule.example(bytes);
  return {offset, length, std::move(loops), example,
          sym::known_divisor(bytes) % kCacheLineBytes == 0 || example >= kShortestStreamedRun};
}

/// Where a load will be when it has read another `kPrefetchBytes`.
std::optional<Expr> offset_ahead(const Access& load, std::span<const Access> body,
                                 const Schedule& schedule, int stage) {
  // The unrolled copies of a load that are close together make one stream.
  const auto is_near = [&](const Access& other) {
    const std::optional<int64_t> gap = (other.offset - load.offset).as_constant();
    return other.buffer == load.buffer && gap &&
           std::abs(*gap) * load.element_bytes < kPrefetchBytes / 4;
  };
  int64_t copies = 1;
  for (const Axis& axis : schedule[stage].axes)
    copies *= axis.binding == Binding::Unroll ? axis.extent.constant_term() : 1;
  int64_t bytes =
      load.element_bytes * std::min<int64_t>(copies, std::ranges::count_if(body, is_near));
  // Running past the end of a loop is right if the enclosing loop continues at the next address.
  std::optional<Expr> straight_on;
  Expr reach;
  for (const Axis& axis : schedule.loops_around(stage) | std::views::reverse) {
    if (axis.binding == Binding::Unroll) continue;
    const std::optional<sym::Linear> line = sym::as_linear(load.offset, axis.variable);
    if (!line || line->slope.varies()) return std::nullopt;
    if (line->slope == 0) continue;
    const int64_t iterations = divide_up(kPrefetchBytes, bytes);
    if (!straight_on || line->slope != reach) straight_on = load.offset + line->slope * iterations;
    if (kLeastLeadsInLoop * iterations <= schedule.example(axis.full_extent())) break;
    bytes *= schedule.example(axis.full_extent());
    reach = line->slope * axis.full_extent();
  }
  return straight_on;
}

/// Where a load will be in the next iteration of the loop around its passes, if an earlier pass has
/// brought this iteration's elements into cache. Memory would otherwise be idle during the later
/// passes.
std::optional<Expr> offset_in_next_row(const Access& load, const Schedule& schedule, int stage) {
  const auto reads_it = [&](int pass) {
    return std::ranges::count(accesses(schedule, pass), load.buffer, &Access::buffer) != 0;
  };
  for (const int source : schedule[stage].sources) {
    const sym::Scope outer = schedule.scope_at(schedule[source].anchor.value());
    if (outer.loops().empty() ||
        std::ranges::none_of(schedule.stages_within({source, 0}), reads_it)) {
      continue;
    }
    const sym::Symbol row = outer.loops().back().variable;
    return sym::Substitution(row, row + Expr(1))(load.offset);
  }
  return std::nullopt;
}

}  // namespace

void tile_for_whole_lines(Schedule& schedule, int stage) {
  const OutputRun output = run_of(schedule, stage, schedule[stage].results.front());
  const std::vector<Axis>& outside = output.outside;
  const auto next = std::ranges::find_if(
      outside, [&](const Axis& axis) { return has_slope(output.offset, axis, output.length); });
  if (output.fills_lines || output.bytes < kCacheLineBytes || next == outside.end()) return;

  const auto axis = static_cast<int>(next - outside.begin());
  schedule.split(stage, axis, power_of_two_above(divide_up(kShortestStreamedRun, output.bytes)));
  std::vector<int> order = natural_order(schedule[stage].rank());
  std::rotate(order.begin() + axis + 1, order.begin() + axis + 2,
              order.begin() + std::ssize(outside) + 1);
  schedule.reorder(stage, order);
}

void stream_long_runs(Schedule& schedule, int stage) {
  for (int k = 0; k < std::ssize(schedule[stage].results); ++k) {
    // A tensor that is updated in place has just been read, and is in cache already.
    const Result& result = schedule[stage].results[k];
    if (!schedule.segment().output_strides.contains(result.layout.buffer.position) &&
        run_of(schedule, stage, result).fills_lines) {
      schedule.stream(stage, k);
    }
  }
}

void prefetch_large_inputs(Schedule& schedule, int stage) {
  const std::vector<Access> all = accesses(schedule, stage);
  std::map<Buffer, int64_t> bytes_of;
  int64_t largest = 0;
  for (const Access& access : all)
    largest = std::max(largest, bytes_of[access.buffer] += access.bytes);
  for (const Access& load : all) {
    if (load.buffer.kind != Buffer::Kind::Input ||
        bytes_of[load.buffer] * kLeastPrefetchedShare < largest || sym::has_lookup(load.offset)) {
      continue;
    }
    const graph::Node& input = schedule.graph()[schedule.graph().inputs()[load.buffer.position]];
    const std::optional<int64_t> size =
        (sym::product(input.shape) * load.element_bytes).as_constant();
    if (size && *size < kSmallestPrefetchedBytes) continue;
    std::optional<Expr> ahead = offset_in_next_row(load, schedule, stage);
    if (!ahead) ahead = offset_ahead(load, all, schedule, stage);
    const auto covers = [&](const Prefetch& other) {
      if (other.buffer != load.buffer) return false;
      const std::optional<int64_t> gap = (*ahead - other.offset).as_constant();
      return gap && std::abs(*gap) * load.element_bytes < kCacheLineBytes;
    };
    if (ahead && std::ranges::none_of(schedule[stage].prefetches, covers)) {
      schedule.prefetch(stage, {load.buffer, *ahead});
    }
  }
}

}  // namespace frit::schedule
