#include "schedule/cpu/packing.h"

#include <vector>

#include "schedule/cpu/product_prefetches.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/product_tiles.h"

namespace frit::schedule {
namespace {

/// An operand that is dense along its side is read in runs too short for the hardware to follow.
constexpr int64_t kTermsAhead = 8;

}  // namespace

void pack_operand(Schedule& schedule, int stage, Side side, Anchor anchor, Panels panels,
                  const Policy& policy) {
  const graph::Value product = schedule[stage].results.front().tensor;
  const OperandLayout layout = layout_of(schedule, product, side);
  const int lanes = policy.target.vector_bytes / size_of(schedule.graph()[product].dtype);
  NamedLoops copy(schedule, schedule.pack(stage, side, anchor, panels));
  const NamedLoops::Loop panel = copy.at(0);
  const NamedLoops::Loop term = copy.at(1);
  const Element source = schedule[copy.stage()].results.front().element;
  const auto prefetch = [&](int64_t lines, int64_t terms) {
    if (may_prefetch(policy))
      prefetch_operand(schedule, copy.stage(), source, side, {lines, terms});
  };

  if (panels.width == 1) {
    if (layout.is_dense_along_side && !layout.is_dense_along_terms) {
      const auto [block, member] = copy.split_whole(term, lanes);
      copy.move_innermost({block, panel, member});
      copy.vectorize(panel, lanes);
    } else {
      copy.vectorize(term, lanes);
    }
    return;
  }

  const NamedLoops::Loop line = copy.at(2);
  std::vector<NamedLoops::Loop> pair;
  if (schedule[copy.stage()].rank() == 4) pair.push_back(copy.at(3));
  const auto group = std::ssize(pair) + 1;
  if (layout.is_dense_along_terms) {
    const int64_t lines = lanes / group;
    for (int64_t next = lines; next < 2 * lines; ++next) prefetch(next, 0);
    const auto [block, member] = copy.split_whole(line, lines);
    copy.move_innermost({panel, block, term, member});
    copy.move_innermost(pair);
    copy.vectorize(term, lanes);
  } else {
    for (int64_t next = 0; next < group; ++next) prefetch(0, kTermsAhead + next);
    copy.move_innermost({term, panel, line});
    copy.move_innermost(pair);
    copy.vectorize(line, lanes);
  }
}

}  // namespace frit::schedule
