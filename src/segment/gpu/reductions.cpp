#include "segment/gpu/reductions.h"

#include <algorithm>

#include "schedule/gpu/teams.h"
#include "segment/example.h"
#include "segment/gpu/dependent_sums.h"

namespace frit::segment {
namespace {

/// One thread stores so many updates in order sooner than two more kernels start.
constexpr int64_t kMostOrderedUpdates = 16;

Value spread(Graph& graph, Value value, const Shape& shape) {
  return graph[value].shape == shape ? value : graph.add(graph::Broadcast{shape}, {value});
}

/// `indices` at their own rank, with an extent of 1 where they only repeat across other axes.
Value without_repeats(Graph& graph, Value indices, int axis) {
  if (!graph[indices].is<graph::Broadcast>()) return indices;
  const Value source = graph[indices].operands[0];
  Shape shape = graph[source].shape;
  shape.insert(shape.begin(), graph[indices].rank() - shape.size(), 1);
  if (shape[axis] != graph[indices].shape[axis]) return indices;
  return graph[source].shape == shape
             ? source
             : graph.add(graph::Reshape{.shape = shape, .infers = false}, {source});
}

/// Adds an overwriting scatter to `graph`, for a GPU. If its axis is long, every update first takes
/// the value of the last one that has its index, so that threads may store them in any order.
///
///   indices [4, 7, 4], updates [a, b, c]      last[4] = 2, last[7] = 1;  updates [c, b, c]
Value add_settled_scatter(Graph& graph, const graph::Scatter& scatter, std::vector<Value> operands,
                          sym::Assumptions& assumptions) {
  const int axis = scatter.axis;
  const Shape shape = graph[operands[2]].shape;
  if (assumptions.example(sym::product(shape)) == 0 ||
      assumptions.example(graph[operands[0]].shape[axis]) == 0 ||
      assumptions.decide(kMostOrderedUpdates - shape[axis])) {
    return graph.add(scatter, operands);
  }
  const Value indices = without_repeats(graph, operands[1], axis);
  Shape targets = graph[indices].shape;
  targets[axis] = graph[operands[0]].shape[axis];
  Shape along(shape.size(), 1);
  along[axis] = shape[axis];

  const Value numbers = graph.add(graph::Reshape{.shape = along, .infers = false},
                                  {graph.add(graph::Iota{shape[axis]})});
  const Value zero = graph.constant(int64_t{0}, DType::Int64);
  const Value last = graph.add(
      graph::Scatter{Op::Max, axis},
      {spread(graph, zero, targets), indices, spread(graph, numbers, Shape(graph[indices].shape))});
  const Value winners = graph.add(graph::Gather{axis}, {last, indices});
  operands[1] = spread(graph, indices, shape);
  operands[2] = graph.add(graph::Gather{axis}, {operands[2], spread(graph, winners, shape)});
  return graph.add(scatter, operands);
}

constexpr int64_t kBlocksInProcessor = 4;

class GpuReductionPlanner final : public ReductionPlanner {
 public:
  using ReductionPlanner::ReductionPlanner;

 private:
  Value rewrite(Value value, const std::vector<Value>& operands) override {
    const Node& node = example_.graph[value];
    const auto* scatter = node.as<graph::Scatter>();
    if (may_split_ && scatter != nullptr && !scatter->combiner) {
      return add_settled_scatter(result_.graph, *scatter, operands, example_.assumptions);
    }
    if (may_split_ && node.is<Reduce>()) {
      if (const std::optional<Value> sum = add_to_earlier_pass(value, operands[0])) return *sum;
    }
    return ReductionPlanner::rewrite(value, operands);
  }

  /// Has a sum over rows that would be read again share the pass that it waits for.
  std::optional<Value> add_to_earlier_pass(Value source, Value operand) {
    const Node& node = example_.graph[source];
    const auto& reduce = std::get<Reduce>(node.operation);
    const ReductionLayout layout = layout_of(source, reduce, operand);
    const Expr length = row_length(layout.shape, reduce.axes);
    const auto fits = [&](int64_t most) { return example_.assumptions.holds(most - length); };
    if (layout.is_by_columns() || fits(schedule::longest_row_in_registers(gpu_)))
      return std::nullopt;

    std::optional<CentredSum> centred = find_centred_sum(example_.graph, source);
    if (!centred) return add_sum_of_exponentials(result_.graph, reduce, operand);
    // A second pass over shared memory costs less than float64 does on most GPUs.
    if (fits(tuning_.largest_table_bytes / size_of(node.dtype))) return std::nullopt;
    centred->x = result_.images[centred->x.id];
    centred->centre = result_.images[centred->centre.id];
    return centred_sums_.add(*centred, reduce.axes,
                             [&](Value offsets) { return add(source, offsets); });
  }

  int64_t block_length(const ReductionLayout& layout, int axis, int64_t inside,
                       BlockLimits limits) const override {
    const auto [least, most] = limits;
    const int64_t share =
        example_.assumptions.example(sym::product(layout.shape)) / gpu_.processors;
    if (!layout.is_by_columns())
      return std::clamp(share / inside / kBlocksInProcessor, least, most);
    // Beside a reduction of each row, a block takes whole rows. Else it takes a tile of the
    // columns, and so can go much further down them, which leaves few partial results.
    if (has_row_reduction(layout)) return std::clamp(share / inside, least, most);
    const int64_t longest = std::min(layout.size(axis) / 2, tuning_.longest_narrow_column);
    const int64_t wanted = share / std::min(inside, tuning_.columns_in_block) / kBlocksInProcessor;
    return std::max(std::min(std::max(wanted, kShortestSplitColumn / 2), longest), least);
  }

  /// Whether the graph also reduces a tensor of this shape along its innermost axis.
  bool has_row_reduction(const ReductionLayout& layout) const {
    return std::ranges::any_of(example_.graph.nodes(), [&](const Node& node) {
      const auto* other = node.as<Reduce>();
      return other != nullptr && std::ranges::count(other->axes, layout.order.front()) != 0 &&
             example_.graph[node.operands[0]].shape == layout.shape;
    });
  }

  const Gpu& gpu_ = example_.target.gpu.value();
  CentredSums centred_sums_{result_.graph};
};

}  // namespace

graph::Rewritten plan_gpu_reductions(const Example& example,
                                     const std::vector<Shape>& input_strides, bool may_split) {
  return GpuReductionPlanner(example, input_strides, may_split).run();
}

}  // namespace frit::segment
