#include "schedule/cpu/gemm/k_blocks.h"

#include <algorithm>
#include <numeric>

#include "schedule/cpu/gemm/micro_kernel.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

/// Whole cache lines of a strip.
constexpr int64_t kBlockUnit = kCacheLineBytes / sizeof(float);

constexpr int64_t kLongestUnrolledRun = 10;

}  // namespace

KLoops split_k(NamedLoops& loops, Schedule& schedule, const Target& target, int64_t most,
               int64_t period) {
  const auto [step, unrolled] = unroll_k(loops, schedule, target);
  const int64_t copies = loops.example_iterations(unrolled);
  const int64_t unit = std::lcm(kBlockUnit, period) / copies;
  const int64_t most_steps = std::max<int64_t>(most / copies / unit, 1) * unit;
  const std::optional<int64_t> steps = loops.extent(step).as_constant();
  if (steps && *steps <= most_steps) return {.step = step, .unrolled = unrolled};
  const auto [block, in_block] =
      loops.split(step, steps ? balanced_part(*steps, most_steps, unit) : most_steps);
  return {.block = block, .step = in_block, .unrolled = unrolled};
}

KLoops split_k_by_runs(NamedLoops& loops, Schedule& schedule, const Target& target, int64_t most,
                       const sym::Expr& run, bool is_in_place) {
  NamedLoops::Loop k = loops.at(2);
  const int64_t runs = sym::known_divisor(sym::exact_quotient(loops.extent(k), run).value());
  const int64_t fitting = most / schedule.example(run);
  sym::Expr length = run * divisor_up_to(runs, fitting).value_or(1);
  if (fitting == 0 && run.is_constant()) {
    const int64_t part = divisor_up_to(run.constant_term(), most, kBlockUnit).value_or(0);
    if (4 * part >= most) length = part;
  }
  std::optional<NamedLoops::Loop> block;
  std::optional<NamedLoops::Loop> in_place_run;
  const auto split_off = [&](const sym::Expr& inner) {
    const NamedLoops::Parts parts = loops.split(k, inner);
    k = parts.inner;
    return parts.outer;
  };
  if (length != loops.extent(k)) block = split_off(length);
  if (is_in_place && schedule.example(length - run) > 0) in_place_run = split_off(run);
  const int64_t steps = loops.extent(k).as_constant().value_or(kLongestUnrolledRun + 1);
  const auto [step, unrolled] = steps <= kLongestUnrolledRun && in_place_run
                                    ? loops.split(k, steps)
                                    : unroll_k(loops, schedule, target, loops.position(k));
  return {block, in_place_run, step, unrolled};
}

}  // namespace frit::schedule
