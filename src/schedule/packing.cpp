#include "schedule/packing.h"

#include <algorithm>
#include <vector>

#include "schedule/named_loops.h"
#include "schedule/product_tiles.h"

namespace frit::schedule {

void pack_operand(Schedule& schedule, int stage, Side side, Anchor anchor, Panels panels,
                  const Target& target) {
  const graph::Value product = schedule[stage].results.front().tensor;
  const OperandLayout layout = layout_of(schedule, product, side);
  const int lanes = target.vector_bytes / size_of(schedule.graph()[product].dtype);
  NamedLoops copy(schedule, schedule.pack(stage, side, anchor, panels));
  const NamedLoops::Loop panel = copy.at(0);
  const NamedLoops::Loop term = copy.at(1);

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
  if (layout.is_dense_along_terms) {
    const auto [block, member] = copy.split_whole(line, pair.empty() ? lanes : lanes / 2);
    copy.move_innermost({panel, block, term, member});
    copy.move_innermost(pair);
    copy.vectorize(term, lanes);
  } else {
    copy.move_innermost({term, panel, line});
    copy.move_innermost(pair);
    copy.vectorize(line, lanes);
  }
}

}  // namespace frit::schedule
