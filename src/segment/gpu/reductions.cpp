#include "segment/gpu/reductions.h"

#include <algorithm>

#include "schedule/gpu/teams.h"
#include "segment/example.h"

namespace frit::segment {
namespace {

/// One thread stores so many updates in order sooner than two more kernels start.
constexpr int64_t kMostOrderedUpdates = 16;

/// `indices` at their own rank, with an extent of 1 where they only repeat across other axes.
Value without_repeats(Graph& graph, Value indices, int axis) {
  if (!graph[indices].is<graph::Broadcast>()) return indices;
  const Value source = graph[indices].operands[0];
  Shape shape = graph[source].shape;
  shape.insert(shape.begin(), graph[indices].rank() - shape.size(), 1);
  if (shape[axis] != graph[indices].shape[axis]) return indices;
  return graph.reshape(source, shape);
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

  const Value numbers = graph.reshape(graph.add(graph::Iota{shape[axis]}), along);
  const Value zero = graph.constant(int64_t{0}, DType::Int64);
  const Value last = graph.add(
      graph::Scatter{Op::Max, axis},
      {graph.broadcast(zero, targets), indices, graph.broadcast(numbers, graph[indices].shape)});
  const Value winners = graph.add(graph::Gather{axis}, {last, indices});
  operands[1] = graph.broadcast(indices, shape);
  operands[2] = graph.add(graph::Gather{axis}, {operands[2], graph.broadcast(winners, shape)});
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
      if (const std::optional<Value> sum = add_running_sum(value, operands[0])) return *sum;
    }
    return ReductionPlanner::rewrite(value, operands);
  }

  bool takes_blocks(RowBlocks::Dependent dependent) const override {
    return dependent != RowBlocks::Dependent::SumOfExponentials;
  }

  bool reads_rows_again(const ReductionLayout& layout, DType dtype) const override {
    return is_beyond_registers(layout) &&
           !example_.assumptions.holds(tuning_.longest_cached_row_bytes -
                                       layout.length() * size_of(dtype));
  }

  bool is_beyond_registers(const ReductionLayout& layout) const {
    return !layout.is_by_columns() &&
           !example_.assumptions.holds(schedule::longest_row_in_registers(gpu_) - layout.length());
  }

  /// A thread's sum of exponentials can keep up with its running maximum: when that rises, the sum
  /// is scaled down. So a block makes one pass, and needs no second kernel to merge anything.
  ///
  ///   before:  m = max(x),  s = sum(exp(x - c))
  ///   after:   m = max(x),  s = sum_exponentials(x) * exp(m - c)
  ///
  /// It is split into blocks as the maximum was.
  std::optional<Value> add_running_sum(Value source, Value operand) {
    const std::optional<BelowMaximum> below = find_sum_of_exponentials(example_.graph, source);
    if (!below || !is_beyond_registers(layout_of(
                      source, std::get<Reduce>(example_.graph[source].operation), operand)))
      return std::nullopt;
    Graph& graph = result_.graph;
    const Value x = image(below->x);
    const Value maximum = image(below->maximum);
    const bool is_split = graph[maximum].operands[0] != x;
    const Value first = is_split ? graph[maximum].operands[0] : maximum;
    if (!graph[first].is<Reduce>() || graph[first].operands[0] != x) return std::nullopt;

    Reduce running = *graph[first].as<Reduce>();
    running.combiner = Op::Add;
    running.form = Reduce::Form::Exponentials;
    const Value partial = graph.add(std::move(running), {x});
    if (!is_split) return add_rescaled(graph, partial, first, image(below->shift));

    // Both come from the kernel that reads the blocks.
    const Value totals = graph.add(graph::Boundary{kPartialResults}, {partial});
    const Value maxima = graph.add(graph::Boundary{kPartialResults}, {first});
    const Reduce second{Op::Add, graph[maximum].as<Reduce>()->axes};
    return graph.add(second, {add_rescaled(graph, totals, maxima, image(below->shift))});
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
};

}  // namespace

graph::Rewritten plan_gpu_reductions(const Example& example,
                                     const std::vector<Shape>& input_strides, bool may_split) {
  return GpuReductionPlanner(example, input_strides, may_split).run();
}

}  // namespace frit::segment
