#include "segment/chains/masks.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "graph/matmul.h"
#include "graph/passes/rebuild.h"
#include "schedule/ir/epilogue.h"
#include "segment/chains/block_bounds.h"
#include "segment/chains/masked_values.h"

namespace frit::segment {
namespace {

/// With fewer blocks than this in a row, the table costs more than it can save.
constexpr int64_t kFewestBlocksToSkip = 2;

/// The conditions of the selects that have 0 or -inf on one side, and that no product decides.
std::vector<Mask> masks_in(const Frame& frame, const graph::Chains& members) {
  std::vector<Mask> masks;
  for (const Node& node : frame.graph.nodes()) {
    if (!node.applies(Op::Where)) continue;
    for (const bool side : {true, false}) {
      const Mask mask = Mask::of(frame, node.operands[0], side);
      const Shape& shape = frame.graph[mask.condition].shape;
      if (limit_of(frame.graph[node.operands[side ? 1 : 2]]) && !members.contains(mask.condition) &&
          !shape.empty() && shape.back() != 1) {
        masks.push_back(mask);
      }
    }
  }
  return masks;
}

/// Copies a frame, with the table as an operand of its first products.
class BlockSkipper {
 public:
  BlockSkipper(const Chain& chain, const MaskedValues& masked)
      : chain_(chain), source_(chain.frame.graph), masked_(masked) {}

  Frame run() && {
    copy_.images.resize(source_.size());
    for (const Value value : source_.values()) {
      if (!members_.contains(value)) copy(value);
    }
    add_table();
    for (const Value value : source_.values()) {
      if (members_.contains(value)) copy(value);
    }
    for (const graph::Output& output : source_.outputs()) {
      frame_.graph.add_output({image(output.value)});
    }
    return std::move(frame_);
  }

 private:
  Value image(Value value) const { return copy_.images[value.id]; }

  void copy(Value value) {
    const Node& node = source_[value];
    std::vector<Value> operands = copy_.images_of(node.operands);
    const bool consumes = members_.is_consumer(node);
    if (node.is<graph::Matmul>() && !consumes) operands.push_back(is_needed_);
    Value& result = copy_.images[value.id];
    result = frame_.add(node.operation, operands);
    if (consumes) result = with_skipped_part(result, node);
    if (const std::optional<Masked>& masked = masked_[value]; masked && masked->may_be_nan) {
      under_mask_[value] = value_under_mask(node, *masked);
    }
    frame_.credit(chain_.frame.origins[value.id]);
  }

  void add_table() {
    const Mask& mask = masked_.mask();
    const int columns = static_cast<int>(chain_.shape.size()) - 1;
    Value needed = may_be(frame_, image(mask.condition), !mask.hides_if, chain_.tile);
    for (const Value checked : masked_.must_be_moderate()) {
      const DType dtype =
          source_[checked].dtype == DType::Float64 ? DType::Float64 : DType::Float32;
      const Value size = frame_.apply(Op::Abs, {frame_.cast(image(checked), dtype)});
      Value is_moderate = frame_.apply(Op::Le, {size, frame_.constant(kLargestModerate, dtype)});
      if (source_[checked].rank() != 0) {
        is_moderate = frame_.add(Reduce{Op::And, {columns - 1, columns}}, {is_moderate});
      }
      needed = frame_.apply(Op::Or, {needed, frame_.apply(Op::Not, {is_moderate})});
    }
    needed = frame_.add(graph::Boundary{"it tells a chain which blocks a mask covers"}, {needed});

    Shape table = chain_.shape;
    table[columns - 1] = sym::ceil_div(table[columns - 1], chain_.tile.rows);
    table[columns] = sym::ceil_div(table[columns], chain_.tile.columns);
    is_needed_ = frame_.broadcast(needed, table);

    const Value is_whole = frame_.add(graph::Boundary{"it tells a chain which rows skip a block"},
                                      {frame_.add(Reduce{Op::And, {columns}}, {needed})});
    Shape rows = frame_.graph[is_whole].shape;
    Index tile = schedule::product_element(rows);
    if (rows[columns - 1] != 1) rows[columns - 1] = chain_.shape[columns - 1];
    tile[columns - 1] = sym::floor_div(tile[columns - 1], chain_.tile.rows);
    skips_nothing_ = frame_.add(graph::Reindex{rows, tile}, {is_whole});
    frame_.credit(chain_.frame.origins[mask.condition.id]);
  }

  /// One value for each row.
  Value value_under_mask(const Node& node, const Masked& masked) {
    if (masked.same_as) return under_mask_.at(node.operands[*masked.same_as]);
    std::vector<Value> operands;
    for (const Value operand : node.operands) {
      if (const std::optional<Masked>& theirs = masked_[operand]; !theirs) {
        operands.push_back(frame_.narrowest(image(operand)));
      } else {
        operands.push_back(theirs->may_be_nan
                               ? under_mask_.at(operand)
                               : frame_.constant(theirs->limit, source_[operand].dtype));
      }
    }
    return frame_.apply(*node.as<graph::Elementwise>(), operands);
  }

  /// The skipped elements are the identity or NaN, so one of them counts as much as all.
  Value with_skipped_part(Value result, const Node& consumer) {
    const auto skipped = under_mask_.find(consumer.operands[0]);
    if (skipped == under_mask_.end()) return result;
    const Op combiner = consumer.is<Reduce>() ? consumer.as<Reduce>()->combiner : Op::Add;
    const Value identity = frame_.add(graph::Constant{graph::identity(combiner, consumer.dtype)});
    return frame_.apply(
        combiner, {result, frame_.apply(Op::Where, {skips_nothing_, identity, skipped->second})});
  }

  const Chain& chain_;
  const Graph& source_;
  const graph::Chains members_{source_};
  const MaskedValues& masked_;
  Frame frame_;
  graph::Rewritten copy_;
  /// For the nodes that may be NaN under the mask.
  std::map<Value, Value> under_mask_;
  /// For each block, and for each row.
  Value is_needed_;
  Value skips_nothing_;
};

std::optional<MaskedValues> find_mask_that_skips(const Chain& chain) {
  const Expr& columns = chain.shape.back();
  if (columns.is_constant() && columns.constant_term() < kFewestBlocksToSkip * chain.tile.columns)
    return std::nullopt;
  for (const Mask& mask : masks_in(chain.frame, graph::Chains(chain.frame.graph))) {
    if (MaskedValues masked(chain.frame, mask); masked.consumers_take_nothing()) return masked;
  }
  return std::nullopt;
}

}  // namespace

bool can_skip_blocks(const Chain& chain) { return find_mask_that_skips(chain).has_value(); }

void skip_masked_blocks(Chain& chain) {
  if (const std::optional<MaskedValues> masked = find_mask_that_skips(chain))
    chain.frame = BlockSkipper(chain, *masked).run();
}

}  // namespace frit::segment
