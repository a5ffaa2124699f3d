#include "schedule/cpu/inner_loops.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schedule/cpu/gemm/micro_kernel.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/inner_loops.h"
#include "schedule/steps/loop_order.h"
#include "schedule/steps/reuse.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

constexpr int64_t kRowsAtOnce = 4;
/// A longer body hides the cost of accumulating in memory anyway.
constexpr int kLargestUnrolledBody = 30;
/// More pieces are not unrolled: the cache serves what they load twice.
constexpr int64_t kMostFoldedPieces = 2;
/// Even 16 registers hold this many, since x86 takes constants from memory.
constexpr int kInterleavedVectors = 4;
/// A larger body would spill, and take long to compile.
constexpr int kLargestInterleavedBody = 64;
constexpr int64_t kFewestInterleavedIterations = 3;
/// A shorter loop leaves much of its vectors empty, or spends long starting.
constexpr int64_t kShortestFullRun = 32;
/// So many uses repay filling a table.
constexpr int64_t kFewestRepeats = 16;
constexpr int64_t kMostRepeats = 256;

class CpuInnerLoops final : public InnerLoops {
 public:
  using InnerLoops::InnerLoops;

  void choose_last(int count) { unrolled_ = count; }

  void unroll_repeats() {
    for (int axis = vector_axis() - 1; axis >= first_; --axis) {
      const int64_t iterations = axes()[axis].extent.as_constant().value_or(kMostCopies + 1);
      if (iterations > kMostUnrolledRepeats || iterations * copies(unrolled_) > kMostCopies ||
          counts_tiles(axis) ||
          repeated_work(schedule_, stage_, schedule_.trace(stage_), axis) < kCostlyWork) {
        continue;
      }
      unroll_too(axis);
    }
  }

  /// A sum down columns then loads and stores its accumulators once for several rows.
  void unroll_rows_of_columns() {
    const int axis = vector_axis() - 1;
    if (unrolled_ > 0 || axis < first_ || axes()[axis].role != Role::Reduced ||
        axes()[axis + 1].role != Role::Parallel ||
        axes()[axis + 1].extent.contains(axes()[axis].variable) ||
        !sym::exact_quotient(axes()[axis].extent, kRowsAtOnce)) {
      return;
    }
    if (cost(schedule_.trace(stage_), schedule_.graph()) > kLargestUnrolledBody) return;
    schedule_.split(stage_, axis, kRowsAtOnce);
    unroll_too(axis + 1);
  }

  void vectorize() {
    schedule_.vectorize(stage_, vector_axis(),
                        lanes(schedule_.trace(stage_), axes()[vector_axis()]));
  }

 protected:
  /// Enough for the narrowest tensor to fill a register, while the widest value takes at most two;
  /// or more, for a maths function.
  int lanes(const Trace& trace, const Axis& axis) const override {
    const std::vector<bool> changes = changes_with(trace, schedule_.graph(), axis.variable);
    int narrowest = sizeof(double);
    int widest = 1;
    const auto note = [&](const Use& use, bool is_in_memory) {
      const int width = size_of(schedule_.graph()[use.value].dtype);
      widest = std::max(widest, width);
      if (is_in_memory) narrowest = std::min(narrowest, width);
    };
    for (size_t k = 0; k < trace.uses.size(); ++k) {
      if (changes[k]) note(trace.uses[k], trace.uses[k].buffer.has_value());
    }
    for (const int root : trace.roots) note(trace.uses[root], true);
    const int most = std::min(2 * target_.vector_bytes / widest, target_.vector_bytes);
    const int interleaved =
        std::min(kInterleavedVectors * target_.vector_bytes / widest, target_.vector_bytes);
    if (is_one_long_chain(trace, changes) &&
        schedule_.example(axis.full_extent()) >= kFewestInterleavedIterations * interleaved) {
      return interleaved;
    }
    // A running sum takes two registers, so that one addition need not wait for the last.
    return axis.role == Role::Reduced ? most : std::min(target_.vector_bytes / narrowest, most);
  }

 private:
  /// Each instruction of a maths function waits for the one before, and a core looks too few
  /// iterations ahead to fill the gaps. It can fill them from several vectors whose instructions
  /// alternate.
  bool is_one_long_chain(const Trace& trace, const std::vector<bool>& changes) const {
    int size = 0;
    int costliest = 0;
    for (size_t k = 0; k < trace.uses.size(); ++k) {
      const int own = changes[k] ? cost(trace.uses[k], schedule_.graph()) : 0;
      size += own;
      costliest = std::max(costliest, own);
    }
    return costliest >= graph::info(graph::Op::Exp2).cost && size <= kLargestInterleavedBody;
  }
};

/// Each column's total can then stay in a register. A partly filled vector of them would pass
/// through memory at every step.
bool scans_few_columns(const Schedule& schedule, int stage, const Target& target) {
  const std::vector<Axis>& axes = schedule[stage].axes;
  return schedule[stage].results.front().is<Result::Scan>() && axes.size() > 1 &&
         axes.rbegin()[1].role == Role::Sequential && axes.back().role == Role::Parallel &&
         axes.back().extent.as_constant().value_or(kAnyExtent) < target.vector_registers / 2 &&
         schedule.stages_at({stage, schedule[stage].rank()}).empty();
}

}  // namespace

void bind_inner_loops(Schedule& schedule, int stage, const Policy& policy) {
  if (scans_few_columns(schedule, stage, policy.target)) {
    schedule.unroll(stage, schedule[stage].rank() - 1);
    return;
  }
  CpuInnerLoops loops(schedule, stage, policy.target);
  if (loops.may_unroll()) {
    loops.unroll_tiny_loops();
    loops.fold_pieces(kMostFoldedPieces);
    loops.unroll_repeats();
    loops.unroll_rows_of_columns();
    loops.unroll_chosen();
  }
  if (policy.vectorizes && !loops.is_empty()) loops.vectorize();
}

void bind_vector_loop(Schedule& schedule, int stage, const Policy& policy, int unrolled) {
  CpuInnerLoops loops(schedule, stage, policy.target);
  loops.choose_last(unrolled);
  loops.unroll_chosen();
  if (policy.vectorizes) loops.vectorize();
}

void spread_values_of_groups(Schedule& schedule, int stage, const Target& target) {
  const std::vector<Axis> axes = schedule[stage].axes;
  const int rank = schedule[stage].rank();
  const auto iterations = [&](int axis) { return schedule.example(axes[axis].full_extent()); };
  if (rank < 3 || iterations(rank - 1) >= kShortestFullRun ||
      iterations(rank - 3) < kFewestRepeats ||
      iterations(rank - 1) * iterations(rank - 2) < kShortestFullRun ||
      schedule.stages_within({stage, rank - 2}).size() > 1 ||
      schedule[stage].counts_tiles(rank - 3) || axes[rank - 3].role == Role::Sequential)
    return;
  Schedule trial = schedule;
  // Inside a tile of the repeating loop, the tables come after all the stages that they read.
  trial.split(stage, rank - 3, kMostRepeats);
  const graph::Graph& graph = schedule.graph();
  for (const graph::Value value : graph.values() | std::views::reverse) {
    if (graph[value].is<graph::Broadcast>() && graph[graph[value].operands[0]].rank() > 0)
      trial.spread_at(value, {stage, rank - 2});
  }
  merge_contiguous_loops(trial, stage);
  const sym::Expr table = axes[rank - 1].extent * axes[rank - 2].extent;
  if (trial[stage].axes.back().extent == table &&
      schedule.holds(target.tuning.largest_table_bytes / size_of(DType::Float64) - table))
    schedule = std::move(trial);
}

BindCopy in_square_blocks(const Policy& policy) {
  // A larger block would not fit the registers.
  static constexpr int kLargestBlock = 16;
  return [&policy](Schedule& schedule, TileCopy copy) {
    const int bytes = size_of(schedule[copy.stage].results.front().layout.dtype);
    const int block = std::min(policy.target.vector_bytes / bytes, kLargestBlock);
    NamedLoops loops(schedule, copy.stage);
    const NamedLoops::Loop read = loops.at(copy.read);
    loops.move_innermost({read, loops.split_whole(loops.at(copy.written), block).inner});
    schedule.unroll(copy.stage, schedule[copy.stage].rank() - 1);
    if (policy.vectorizes) schedule.vectorize(copy.stage, loops.position(read), block);
  };
}

}  // namespace frit::schedule
