#include "schedule/cpu/gemm/operands.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "schedule/cpu/gemm/micro_kernel.h"
#include "schedule/steps/cancel_reshapes.h"
#include "schedule/steps/partition.h"
#include "support/rounding.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;
using Loop = NamedLoops::Loop;

/// An operand that is contiguous along M or N is read in runs too short for the hardware
/// prefetcher.
constexpr int64_t kPrefetchedKAhead = 8;
/// A shorter loop is unrolled, such as that over the nibbles of a word.
constexpr int64_t kShortestVectorLoop = 16;
/// A transposing copy already has a vector for each of its lines.
constexpr int64_t kMostCopiesInTranspose = 2;

/// The main load of the element that lies `ahead` of `element`.
Use main_load_ahead(const Schedule& schedule, int stage, Element element, GemmAxis which,
                    const Ahead& ahead) {
  const auto rank = static_cast<int>(element.index.size());
  Expr& line = element.index[axis_of(which, rank)];
  Expr& k = element.index[axis_of(other(which), rank)];
  line = line + ahead.lines;
  k = k + ahead.k;
  return main_load(trace(schedule.segment(), {}, std::array{std::move(element)},
                         schedule.scope_of_body(stage), Reductions::Opaque),
                   schedule);
}

class OperandPacker {
 public:
  OperandPacker(Schedule& schedule, int stage, GemmAxis which, Anchor anchor, Panels panels,
                const Policy& policy)
      : schedule_(schedule),
        policy_(policy),
        which_(which),
        product_(schedule[stage].results.front().tensor),
        copy_(schedule, schedule.pack(stage, which, anchor, panels)) {}

  void bind_plain_copy() {
    if (layout_.is_dense_across_k && !layout_.is_dense_along_k) {
      const auto [block, member] = copy_.split_whole(k_loop_, lanes_);
      copy_.move_innermost({block, panel_, member});
      copy_.vectorize(panel_, lanes_);
    } else {
      vectorize_along_k({}, kMostUnrolledAlongK);
    }
    partition_at_pieces(schedule_, copy_.stage());
  }

  void bind_panels() {
    const Loop line = copy_.at(2);
    std::vector<Loop> in_group;
    if (schedule_[copy_.stage()].rank() == 4) in_group.push_back(copy_.at(3));
    const int64_t group = in_group.empty() ? 1 : copy_.example_iterations(in_group[0]);
    if (layout_.is_dense_along_k) {
      const int64_t lines = lanes_ / group;
      prefetch({lines, 0});
      const auto [block, member] = copy_.split_whole(line, lines);
      in_group.insert(in_group.begin(), member);
      copy_.move_innermost({panel_, block});
      vectorize_along_k(in_group, kMostCopiesInTranspose);
    } else {
      prefetch({0, kPrefetchedKAhead});
      copy_.move_innermost({k_loop_, panel_, line});
      // Each vector then shows which run it lies in.
      const bool splits = layout_.line_run && copy_.extent(line).is_constant();
      const NamedLoops::Parts parts =
          splits ? copy_.split(line, lanes_) : NamedLoops::Parts{line, line};
      if (splits) copy_.move_innermost({parts.inner, parts.outer});
      copy_.move_innermost(in_group);
      copy_.vectorize(parts.inner, lanes_);
    }
    partition_at_pieces(schedule_, copy_.stage());
  }

 private:
  void prefetch(const Ahead& ahead) {
    if (!policy_.prefetches) return;
    const Element source = schedule_[copy_.stage()].results.front().element;
    read_ahead(schedule_, copy_.stage(), source, which_, ahead);
  }

  void vectorize_along_k(const std::vector<Loop>& unrolled, int64_t most_copies) {
    copy_.move_innermost({k_loop_});
    const FactoredK k =
        factor_k(schedule_, copy_.stage(),
                 unrolled.empty() ? lanes_ * registers_in_vector(layout_, policy_.target) : lanes_,
                 most_copies);
    copy_.move_innermost(unrolled);
    copy_.vectorize(k.vector, k.lanes);
  }

  Schedule& schedule_;
  const Policy& policy_;
  GemmAxis which_;
  graph::Value product_;
  NamedLoops copy_;
  OperandLayout layout_ = layout_of(schedule_, product_, which_);
  int lanes_ = policy_.target.vector_bytes / size_of(schedule_.graph()[product_].dtype);
  Loop panel_ = copy_.at(0);
  Loop k_loop_ = copy_.at(1);
};

}  // namespace

void pack_operand(Schedule& schedule, int stage, GemmAxis which, Anchor anchor, Panels panels,
                  const Policy& policy) {
  OperandPacker packer(schedule, stage, which, anchor, panels, policy);
  if (panels.width == 1) {
    packer.bind_plain_copy();
  } else {
    packer.bind_panels();
  }
}

FactoredK factor_k(Schedule& schedule, int stage, int lanes, int64_t most_copies) {
  NamedLoops loops(schedule, stage);
  const int first = schedule[stage].rank() - 1;
  cancel_reshapes(schedule, {stage, first});
  FactoredK k{.lanes = lanes};
  for (int axis = first; axis < schedule[stage].rank(); ++axis) k.serial.push_back(loops.at(axis));
  const auto length = [&](Loop loop) {
    return loops.extent(loop).as_constant().value_or(kAnyExtent);
  };

  int64_t copies = 1;
  while (k.serial.size() > 1 &&
         length(k.serial.back()) < std::min<int64_t>(lanes, kShortestVectorLoop) &&
         copies * length(k.serial.back()) <= kMostUnrolledAlongK) {
    copies *= length(k.serial.back());
    k.unrolled.insert(k.unrolled.begin(), k.serial.back());
    k.serial.pop_back();
  }
  k.vector = k.serial.back();
  k.serial.pop_back();
  if (k.serial.empty()) return k;

  // The vectors of a group are unrolled, which shows each one's piece of a cat.
  int64_t run = length(k.vector);
  for (const Expr& point :
       change_points(schedule.trace(stage), k.vector, schedule.scope_of_body(stage)))
    run = std::gcd(run, point.as_constant().value_or(0));
  k.lanes = static_cast<int>(std::gcd(run, lanes));
  if (k.lanes < 4) k.lanes = lanes;
  if (!loops.extent(k.vector).is_constant() || length(k.vector) % k.lanes != 0 ||
      copies * length(k.vector) / k.lanes > most_copies)
    return k;
  const auto [vectors, lane] = loops.split(k.vector, k.lanes);
  k.vector = lane;
  k.unrolled.insert(k.unrolled.begin(), vectors);
  copies *= length(vectors);

  // So are several groups, so that a body reads a whole cache line.
  int64_t groups = power_of_two_below(most_copies / copies);
  while (!sym::exact_quotient(loops.extent(k.serial.back()), groups)) groups /= 2;
  if (groups > 1) {
    const auto [outer, inner] = loops.split(k.serial.back(), groups);
    k.serial.back() = outer;
    k.unrolled.insert(k.unrolled.begin(), inner);
  }
  loops.move_innermost({k.vector});
  loops.move_innermost(k.unrolled);
  return k;
}

void read_ahead(Schedule& schedule, int stage, const Element& element, GemmAxis which,
                const Ahead& ahead) {
  const Use here = main_load_ahead(schedule, stage, element, which, {});
  const Expr distance =
      main_load_ahead(schedule, stage, element, which, ahead).offset - here.offset;
  if (sym::has_lookup(distance)) return;
  schedule.prefetch(stage,
                    {.buffer = here.buffer.value(), .offset = distance, .follows_loads = true});
}

void prefetch_operand(Schedule& schedule, int stage, const Element& element, GemmAxis which,
                      const Ahead& ahead, sym::Symbol loop) {
  const Use load = main_load_ahead(schedule, stage, element, which, ahead);
  if (!sym::has_lookup(load.offset))
    schedule.prefetch(stage, {load.buffer.value(), load.offset, loop});
}

Element first_factor(const Schedule& schedule, int stage, GemmAxis which) {
  const Result& result = schedule[stage].results.front();
  Element element = result.operand(which);
  // The destination runs on where the operand repeats its last line.
  const int axis = axis_of(which, static_cast<int>(element.index.size()));
  element.index[axis] = result.destination[axis];
  for (Expr& position : element.index) position = schedule[stage].in_first_copy(position);
  return element;
}

}  // namespace frit::schedule
