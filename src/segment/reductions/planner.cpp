#include "segment/reductions/planner.h"

#include <limits>
#include <utility>

#include "graph/matmul.h"
#include "schedule/ir/segment.h"
#include "segment/reductions/split_k.h"
#include "segment/strides.h"
#include "support/rounding.h"

namespace frit::segment {
namespace {

/// How many elements a float32 sum may have, if they are spread over the lanes of a vector.
constexpr int64_t kLongestNarrowRow = 2 * kSumChunk;
/// Or in chunks, whose sums are then added.
constexpr int64_t kLongestChunkedRow = 64 * kSumChunk;
/// A block is small enough to stay in cache for whatever else reads it. Within that, this many
/// blocks are enough for threads.
constexpr int64_t kMostBlockElements = 256 << 10;
constexpr int64_t kEnoughBlocks = 128;
/// Where there is room for the results of fewer blocks than this, threads have rows enough.
constexpr int64_t kFewestBlocks = 16;
/// In a shorter row, the fill of the last block would be a large share of the work.
constexpr int64_t kShortestRowInBlocks = 8 * kRowBlock;
/// Up to this length, a tile of columns stays in cache between the passes of a normalisation.
constexpr int64_t kLongestCachedColumn = 2048;
/// A shorter run of reduced elements does not fill vectors.
constexpr int64_t kShortestRun = 32;
/// Leaving such a run for later pays only if the rest shrinks the input this much.
constexpr int64_t kLeastShrinkage = 32;

/// For each node, whether it is broadcast before anything reduces it.
std::vector<bool> find_broadcast(const Graph& graph) {
  std::vector<bool> is_broadcast(graph.size());
  for (const Value value : graph.values() | std::views::reverse) {
    const Node& node = graph[value];
    if (node.is<Reduce>() || !(is_broadcast[value.id] || node.is<graph::Broadcast>())) continue;
    for (const Value operand : node.operands) is_broadcast[operand.id] = true;
  }
  return is_broadcast;
}

/// Whether one float32 accumulator would take too many elements of `part`.
bool is_long(const ReductionLayout& layout, const Reduce& part, bool has_chunks,
             const Tuning& tuning) {
  Expr length = 1;
  for (const int axis : part.axes) {
    length = length *
             (part.blocks && part.blocks->axis == axis ? part.blocks->size : layout.shape[axis]);
  }
  // A GEMM's sums are no shorter.
  if (part.form == Reduce::Form::Products && layout.assumptions.holds(kSumChunk - length))
    return false;
  const bool by_columns =
      layout.order.empty() || std::ranges::count(part.axes, layout.order.front()) == 0;
  if (by_columns) return !layout.assumptions.holds(tuning.longest_narrow_column - length);
  return !layout.assumptions.holds(
      (has_chunks && part.axes.size() == 1 ? kLongestChunkedRow : kLongestNarrowRow) - length);
}

/// A yes is guarded, since the plan would else serve a longer axis with the same blocks.
bool leaves_few_results(const ReductionLayout& layout, const Reduce& part, const Tuning& tuning) {
  Shape shape = layout.shape;
  for (const int axis : part.axes) {
    const bool is_blocked = part.blocks && part.blocks->axis == axis;
    shape[axis] = is_blocked ? sym::ceil_div(shape[axis], part.blocks->size) : 1;
  }
  return layout.assumptions.holds(tuning.most_partial_results - sym::product(shape));
}

/// A short innermost run, as in a channels-last group norm, is better left until the rest is done.
std::optional<Reduce> without_short_run(const ReductionLayout& layout) {
  Reduce outer = layout.reduce;
  int64_t run = 1;
  for (const int axis : layout.order) {
    if (!layout.is_reduced(axis)) break;
    run *= layout.size(axis);
    std::erase(outer.axes, axis);
  }
  int64_t rest = 1;
  for (const int axis : outer.axes) rest *= layout.size(axis);
  return run > 1 && run < kShortestRun && rest >= kLeastShrinkage ? std::optional(outer)
                                                                  : std::nullopt;
}

/// By extreme, the kind of the first reduction that depends on it.
std::map<Value, RowBlocks::Dependent> find_dependents(const Graph& graph) {
  std::map<Value, RowBlocks::Dependent> found;
  for (const Value value : graph.values()) {
    if (!graph[value].is<Reduce>()) continue;
    if (const auto sum = find_sum_of_exponentials(graph, value))
      found.try_emplace(sum->maximum, RowBlocks::Dependent::SumOfExponentials);
    if (const auto pick = find_pick_at_extreme(graph, value))
      found.try_emplace(pick->extreme, RowBlocks::Dependent::Pick);
  }
  return found;
}

/// `a[..., m, k] @ b[..., k, n]` as a sum along the last axis of [..., m, n, k], which every
/// primitive of a schedule applies to.
Value add_as_sum(Graph& graph, const Node& product, const std::vector<Value>& operands) {
  Shape shape = product.shape;
  shape.push_back(graph[operands[0]].shape.back());
  const auto rank = static_cast<int>(shape.size());
  const auto factor = [&](int k) {
    Value wide = operands[k];
    if (graph[wide].dtype != product.dtype) wide = graph.cast(wide, product.dtype);
    std::vector<int> axes = schedule::natural_order(rank - 1);
    if (k == 1) std::swap(axes.rbegin()[0], axes.rbegin()[1]);
    Shape own = shape;
    own[rank - 2 - k] = 1;
    return graph.broadcast(graph.reshape(graph.add(graph::Permute{axes}, {wide}), own), shape);
  };
  const Value a = factor(0);
  Value b = factor(1);
  if (product.as<graph::Matmul>()->skips_zeros) {
    const Value zero = graph.constant(0.0, product.dtype);
    b = graph.apply(Op::Where, {graph.apply(Op::Eq, {a, zero}), zero, b});
  }
  const Reduce sum{.combiner = Op::Add, .axes = {rank - 1}, .form = Reduce::Form::Products};
  return graph.reshape(graph.add(sum, {graph.apply(Op::Mul, {a, b})}), product.shape);
}

Value add_whole(Graph& graph, const Reduce& reduce, Value operand, bool is_long) {
  const bool rounds = reduce.combiner == Op::Add || reduce.combiner == Op::Mul;
  if (!is_long || !rounds || graph[operand].dtype != DType::Float32)
    return graph.add(reduce, {operand});
  return graph.cast(graph.add(reduce, {graph.cast(operand, DType::Float64)}), DType::Float32);
}

}  // namespace

ReductionPlanner::ReductionPlanner(const Example& example, const std::vector<Shape>& input_strides,
                                   bool may_split)
    : example_(example),
      may_split_(may_split),
      strides_(guess_strides(example, input_strides)),
      is_broadcast_(find_broadcast(example.graph)),
      dependents_(find_dependents(example.graph)) {}

graph::Rewritten ReductionPlanner::run() && {
  const graph::Chains chains(example_.graph);
  result_.rewrite(example_.graph, [&](Value value, const std::vector<Value>& operands) {
    if (chains.contains(value)) return result_.graph.add(example_.graph[value].operation, operands);
    return rewrite(value, operands);
  });
  return std::move(result_);
}

Value ReductionPlanner::rewrite(Value value, const std::vector<Value>& operands) {
  const Node& node = example_.graph[value];
  if (const auto* matmul = node.as<graph::Matmul>()) {
    if (!may_split_) return add_as_sum(result_.graph, node, operands);
    if (const auto split = add_with_k_split(result_.graph, *matmul, operands, example_))
      return *split;
  }
  if (!node.is<Reduce>()) return result_.graph.add(node.operation, operands);
  const std::optional<Value> joined =
      may_split_ ? add_in_one_pass(value, operands[0]) : std::nullopt;
  return joined ? *joined : add(value, operands[0]);
}

std::optional<Value> ReductionPlanner::add_in_one_pass(Value source, Value operand) {
  const Graph& graph = example_.graph;
  const auto& reduce = std::get<Reduce>(graph[source].operation);
  const ReductionLayout layout = layout_of(source, reduce, operand);
  const auto blocks_for = [&](Value extreme, RowBlocks::Dependent dependent) {
    return blocks_.contains(extreme) && dependents_.at(extreme) == dependent ? &blocks_.at(extreme)
                                                                             : nullptr;
  };
  if (const auto sum = find_sum_of_exponentials(graph, source)) {
    if (RowBlocks* blocks = blocks_for(sum->maximum, RowBlocks::Dependent::SumOfExponentials))
      return blocks->add_sum_of_exponentials(image(sum->shift));
  }
  if (auto pick = find_pick_at_extreme(graph, source)) {
    pick->picked = image(pick->picked);
    pick->otherwise = image(pick->otherwise);
    if (RowBlocks* blocks = blocks_for(pick->extreme, RowBlocks::Dependent::Pick))
      return blocks->add_pick(*pick, reduce.combiner);
  }
  if (auto centred = find_centred_sum(graph, source);
      centred && reads_rows_again(layout, graph[source].dtype)) {
    centred->x = image(centred->x);
    centred->centre = image(centred->centre);
    return centred_sums_.add(*centred, reduce.axes,
                             [&](Value offsets) { return add(source, offsets); });
  }

  const auto dependent = dependents_.find(source);
  if (dependent == dependents_.end() || !takes_blocks(dependent->second) ||
      reduce.axes.size() != 1 || !reads_rows_again(layout, graph[source].dtype)) {
    return std::nullopt;
  }
  const Expr spare_length = layout.length() - kShortestRowInBlocks;
  const Expr spare_room = tuning_.most_partial_results * kRowBlock - sym::product(layout.shape);
  if (!example_.assumptions.holds(sym::min(spare_length, spare_room))) return std::nullopt;
  return blocks_.try_emplace(source, result_.graph, operand, reduce, dependent->second)
      .first->second.extreme();
}

bool ReductionPlanner::reads_rows_again(const ReductionLayout& layout, DType dtype) const {
  return !layout.is_by_columns() && (first_part(layout, true) ||
                                     !example_.assumptions.holds(tuning_.longest_cached_row_bytes -
                                                                 layout.length() * size_of(dtype)));
}

int64_t ReductionPlanner::block_length(const ReductionLayout& layout, int axis, int64_t /*inside*/,
                                       BlockLimits limits) const {
  return std::clamp(layout.size(axis) / kEnoughBlocks, limits.least, limits.most);
}

ReductionLayout ReductionPlanner::layout_of(Value source, const Reduce& reduce,
                                            Value operand) const {
  ReductionLayout layout{reduce, result_.graph[operand].shape, example_.assumptions};
  const Sizes& strides = strides_[example_.graph[source].operands[0].id];
  for (int axis = static_cast<int>(layout.shape.size()) - 1; axis >= 0; --axis) {
    if (layout.size(axis) > 1) layout.order.push_back(axis);
  }
  std::ranges::stable_sort(layout.order, {}, [&](int axis) {
    return strides[axis] != 0 ? strides[axis] : std::numeric_limits<int64_t>::max();
  });
  return layout;
}

Value ReductionPlanner::add(Value source, Value operand, const std::optional<Reduce>& part) {
  const Reduce& reduce = part ? *part : std::get<Reduce>(example_.graph[source].operation);
  const ReductionLayout layout = layout_of(source, reduce, operand);
  const std::optional<Reduce> first = may_split_ && !reduce.blocks
                                          ? first_part(layout, !part && is_broadcast_[source.id])
                                          : std::nullopt;
  Graph& graph = result_.graph;
  if (!first)
    return add_whole(graph, reduce, operand, is_long(layout, reduce, may_split_, tuning_));

  const Value partial =
      first->blocks ? add_whole(graph, *first, operand, is_long(layout, *first, true, tuning_))
                    : add(source, operand, first);
  Reduce second = reduce;
  std::erase_if(second.axes, [&](int axis) { return graph[partial].shape[axis] == 1; });
  return second.axes.empty() ? partial : add_whole(graph, second, partial, true);
}

std::optional<Reduce> ReductionPlanner::first_part(const ReductionLayout& layout,
                                                   bool is_broadcast) const {
  const auto holds = [&](const Expr& expr) { return example_.assumptions.holds(expr); };
  const int64_t serial = tuning_.most_serial_elements;
  if (holds(serial - sym::product(layout.shape))) return std::nullopt;
  if (std::optional<Reduce> outer = without_short_run(layout);
      outer && leaves_few_results(layout, *outer, tuning_)) {
    return outer;
  }

  Expr length = 1;
  Expr rows = 1;
  Expr outer_rows = 1;
  for (const int axis : layout.order) {
    Expr& count = layout.is_reduced(axis) ? length : rows;
    count = count * layout.shape[axis];
    outer_rows = layout.is_reduced(axis) ? 1 : outer_rows * layout.shape[axis];
  }
  if (!layout.is_by_columns()) {
    const bool stays_whole =
        holds(rows - tuning_.fewest_rows) || (tuning_.limits_each_row && holds(serial - length));
    return stays_whole ? std::nullopt : in_blocks(layout);
  }
  const int64_t most_rows = tuning_.most_partial_results / kFewestBlocks;
  // Where a block of threads takes a fixed tile of columns, long ones need enough such tiles.
  const bool needs_tiles = !holds(serial / 2 - tuning_.columns_in_block * length);
  const int64_t fewest_columns =
      needs_tiles ? tuning_.fewest_rows * tuning_.columns_in_block / 2 : kShortestSplitColumn;
  const bool stays_whole =
      holds(outer_rows - tuning_.fewest_rows) || holds(kShortestSplitColumn - 1 - length) ||
      holds(rows - most_rows - 1) ||
      (is_broadcast && holds(sym::min(kLongestCachedColumn - length, rows - fewest_columns)));
  return stays_whole ? std::nullopt : in_blocks(layout);
}

std::optional<Reduce> ReductionPlanner::in_blocks(const ReductionLayout& layout) const {
  Reduce part{layout.reduce.combiner};
  int64_t inside = 1;
  int64_t shrinkage = 1;
  for (const int axis : layout.order) {
    if (layout.is_reduced(axis)) {
      part.axes.insert(std::ranges::upper_bound(part.axes, axis), axis);
      const int64_t least = tuning_.least_block_elements / inside;
      const BlockLimits limits{least, std::max(kMostBlockElements / inside, least)};
      const int64_t wanted = std::max({block_length(layout, axis, inside, limits),
                                       tuning_.least_block_shrinkage / shrinkage, int64_t{2}});
      for (int64_t block = power_of_two_below(wanted); block < layout.size(axis); block *= 2) {
        part.blocks = {axis, block};
        if (leaves_few_results(layout, part, tuning_)) return part;
      }
      part.blocks.reset();
      shrinkage *= layout.size(axis);
    }
    inside *= layout.size(axis);
    const bool is_enough =
        shrinkage >= tuning_.least_block_shrinkage && inside >= tuning_.least_block_elements;
    if (is_enough && part.axes != layout.reduce.axes && leaves_few_results(layout, part, tuning_))
      return part;
  }
  return std::nullopt;
}

graph::Rewritten plan_reductions(const Example& example, const std::vector<Shape>& input_strides,
                                 bool may_split) {
  return ReductionPlanner(example, input_strides, may_split).run();
}

}  // namespace frit::segment
