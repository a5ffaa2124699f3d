#include "schedule/cpu/gemm/micro_kernel.h"

#include <algorithm>

#include "support/rounding.h"

namespace frit::schedule {
namespace {

constexpr int64_t kUnrolledK = 4;
/// Each line of a strip takes an address register.
constexpr int64_t kMostLines = 8;
constexpr int64_t kMostVectors = 4;
/// Two multiply-adds start in each cycle, and each takes four cycles. Two loads also start in each.
constexpr int64_t kAccumulatorsInFlight = 8;

/// The share of the work on tiles of `size` that is not padding.
double useful_share(int64_t count, int64_t size) {
  return static_cast<double>(count) / static_cast<double>(divide_up(count, size) * size);
}

}  // namespace

Registers choose_registers(const Target& target, int lanes, int64_t width, int64_t height,
                           Padding padding) {
  Registers best;
  double best_rate = 0;
  for (int64_t vectors = 1; vectors <= kMostVectors; ++vectors) {
    if (padding == Padding::NotAlongVectors && width % (vectors * lanes) != 0) continue;
    // Beside the accumulators there are the vectors themselves, and one broadcast.
    const int64_t most = std::min((target.vector_registers - vectors - 1) / vectors, kMostLines);
    // A tile that ends inside a panel still fetches the rest of its cache lines.
    const int64_t per_line = std::max<int64_t>(kCacheLineBytes / target.vector_bytes, 1);
    const int64_t fetched =
        padding == Padding::NotAlongVectors ? divide_up(vectors, per_line) * per_line : vectors;
    for (int64_t lines = 1; lines <= most; ++lines) {
      if (padding == Padding::OnlyAlongVectors && height % lines != 0) continue;
      const auto sums = static_cast<double>(vectors * lines);
      const auto loads = static_cast<double>(vectors + lines);
      // The panel comes from the second-level cache, so its loads cost more.
      const double cycles = std::max({sums, loads, double{kAccumulatorsInFlight}}) +
                            static_cast<double>(3 * fetched + lines) / 8;
      const double rate =
          sums / cycles * useful_share(width, vectors * lanes) * useful_share(height, lines);
      if (rate <= best_rate) continue;
      best_rate = rate;
      best = {lanes, vectors, lines};
    }
  }
  return best;
}

NamedLoops::Parts unroll_k(NamedLoops& loops, Schedule& schedule, const Target& target, int axis) {
  // For NEON's narrow vectors, LLVM starts the loads of later copies too early, and spills. It
  // also does when it reorders a chain of integer additions.
  const bool unrolls = is_floating(schedule[loops.stage()].results.front().layout.dtype) &&
                       target.vector_bytes > 16 &&
                       schedule.assume_multiple(loops.stage(), axis, kUnrolledK);
  return loops.split(loops.at(axis), unrolls ? kUnrolledK : 1);
}

MicroKernelLoops bind_micro_kernel(NamedLoops& loops, GemmAxis across, NamedLoops::Parts k,
                                   Registers registers, std::optional<NamedLoops::Loop> runs) {
  const NamedLoops::Loop width = loops.at(axis_of(across, 2));
  const NamedLoops::Loop height = loops.at(axis_of(other(across), 2));
  const auto [strip, line] = loops.split_whole(height, registers.lines);
  const auto [panel, in_panel] = loops.split_whole(width, registers.width());
  const auto [vector, lane] = loops.split(in_panel, registers.lanes);
  std::vector order = {strip, panel, k.outer, lane, k.inner, line, vector};
  if (runs) order.insert(order.begin() + 2, *runs);
  loops.move_innermost(order);
  loops.vectorize(lane, registers.lanes);
  return {strip, panel};
}

}  // namespace frit::schedule
