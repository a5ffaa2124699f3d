#include "segment/reductions/reductions.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "schedule/cpu/legs.h"
#include "schedule/steps/reuse.h"
#include "schedule/steps/teams.h"
#include "segment/reductions/centred_sums.h"
#include "segment/reductions/exponentials.h"
#include "segment/reductions/scatters.h"
#include "support/rounding.h"

namespace frit::segment {
namespace {

using graph::Graph;
using graph::Node;
using graph::Reduce;
using graph::Value;
using sym::Expr;

/// How many elements a float32 sum may have, if they are spread over the lanes of a vector.
constexpr int64_t kLongestNarrowRow = 2 * schedule::kLegTrips;
/// Or in legs, whose sums are then added: see `schedule::sum_in_legs`.
constexpr int64_t kLongestRowInLegs = 64 * schedule::kLegTrips;
/// A block is small enough to stay in cache for whatever else reads it. Within that, this many
/// blocks are enough for threads.
constexpr int64_t kMostBlockElements = 256 << 10;
constexpr int64_t kEnoughBlocks = 128;
/// Where there is room for the results of fewer blocks than this, threads have rows enough.
constexpr int64_t kFewestBlocks = 16;
constexpr int64_t kBlocksInProcessor = 4;
/// A GPU's block reads at least a line of 128 bytes across.
constexpr int64_t kColumnsInTile = 32;
/// Up to this length, a tile of columns stays in cache between the passes of a normalisation.
constexpr int64_t kLongestCachedColumn = 2048;
constexpr int64_t kShortestSplitColumn = 256;
/// A shorter run of reduced elements does not fill vectors.
constexpr int64_t kShortestRun = 32;
/// Leaving such a run for later pays only if the rest shrinks the input this much.
constexpr int64_t kLeastShrinkage = 32;

Sizes strides_through_reshape(const Sizes& from, const Sizes& strides, const Sizes& to) {
  Sizes result(to.size());
  size_t axis = from.size();
  int64_t axis_step = 1;
  int64_t step = 1;
  for (size_t k = to.size(); k-- > 0; step *= to[k]) {
    while (axis > 0 && axis_step * from[axis - 1] <= step) axis_step *= from[--axis];
    result[k] = axis > 0 ? strides[axis - 1] * (step / axis_step) : 0;
  }
  return result;
}

/// For each node, about how its axes lie in the memory that it is computed from.
std::vector<Sizes> guess_strides(const Example& example,
                                 const std::vector<graph::Shape>& input_strides) {
  std::vector<Sizes> strides;
  const auto stored_elements = [&](Value value) {
    const Sizes sizes = example.sizes(value);
    int64_t count = sizes.empty() ? 0 : 1;
    for (size_t k = 0; k < sizes.size(); ++k) count *= strides[value.id][k] != 0 ? sizes[k] : 1;
    return count;
  };
  for (Value value{0}; value.id < example.graph.size(); ++value.id) {
    const Node& node = example.graph[value];
    Sizes result(node.shape.size(), 1);
    const Value source =
        node.operands.empty() ? value : std::ranges::max(node.operands, {}, stored_elements);
    if (const auto* input = node.as<graph::TensorInput>()) {
      std::ranges::transform(
          input_strides[input->position], result.begin(),
          [&](const Expr& stride) { return std::abs(example.assumptions.example(stride)); });
    } else if (example.elements(value) == 0 || source == value || example.elements(source) == 0) {
      // Nothing is read.
    } else if (node.is<graph::Matmul, graph::Collective, graph::LoopResult>()) {
      const Sizes sizes = example.sizes(value);
      std::exclusive_scan(sizes.rbegin(), sizes.rend(), result.rbegin(), int64_t{1},
                          std::multiplies());
    } else if (const auto* permute = node.as<graph::Permute>()) {
      for (int k = 0; k < node.rank(); ++k) result[k] = strides[source.id][permute->axes[k]];
    } else if (node.is<graph::Reshape>()) {
      result =
          strides_through_reshape(example.sizes(source), strides[source.id], example.sizes(value));
    } else {
      const Sizes from = example.sizes(source);
      for (size_t back = 1; back <= result.size(); ++back) {
        const bool is_new = back > from.size() || from[from.size() - back] == 1;
        result[result.size() - back] = is_new ? 0 : strides[source.id][from.size() - back];
      }
    }
    strides.push_back(std::move(result));
  }
  return strides;
}

/// For each node, whether it is broadcast before anything reduces it.
std::vector<bool> find_broadcast(const Graph& graph) {
  std::vector<bool> is_broadcast(graph.size());
  for (Value value{graph.size() - 1}; value.id >= 0; --value.id) {
    const Node& node = graph[value];
    if (node.is<Reduce>() || !(is_broadcast[value.id] || node.is<graph::Broadcast>())) continue;
    for (const Value operand : node.operands) is_broadcast[operand.id] = true;
  }
  return is_broadcast;
}

/// One reduction, with its operand's axes in the order of memory.
class ReductionLayout {
 public:
  ReductionLayout(const Reduce& reduce, graph::Shape shape, const Sizes& strides,
                  const Example& example)
      : reduce_(reduce),
        shape_(std::move(shape)),
        example_(example),
        assumptions_(example.assumptions) {
    for (int axis = static_cast<int>(shape_.size()) - 1; axis >= 0; --axis) {
      if (size(axis) > 1) order_.push_back(axis);
    }
    std::ranges::stable_sort(order_, {}, [&](int axis) {
      return strides[axis] != 0 ? strides[axis] : std::numeric_limits<int64_t>::max();
    });
  }

  /// Whether neighbours in memory belong to different rows.
  bool is_by_columns() const { return !order_.empty() && !is_reduced(order_.front()); }

  bool has_rows_longer_than(int64_t most) const {
    Expr length = 1;
    for (const int axis : reduce_.axes) length = length * shape_[axis];
    return !is_by_columns() && !assumptions_.holds(most - length);
  }

  bool is_long(const Reduce& part, bool has_legs) const {
    Expr length = 1;
    for (const int axis : part.axes) {
      length =
          length * (part.blocks && part.blocks->axis == axis ? part.blocks->size : shape_[axis]);
    }
    const bool by_columns = order_.empty() || std::ranges::count(part.axes, order_.front()) == 0;
    if (by_columns) return !assumptions_.holds(example_.thresholds.longest_narrow_column - length);
    return !assumptions_.holds(
        (has_legs && part.axes.size() == 1 ? kLongestRowInLegs : kLongestNarrowRow) - length);
  }

  /// The first of two reductions, if it should be split.
  std::optional<Reduce> first_part(bool is_broadcast) const {
    const int64_t serial = example_.thresholds.most_serial_elements;
    if (assumptions_.holds(serial - sym::product(shape_))) return std::nullopt;
    if (std::optional<Reduce> outer = without_short_run(); outer && leaves_few_results(*outer)) {
      return outer;
    }

    Expr length = 1;
    Expr rows = 1;
    Expr outer_rows = 1;
    for (const int axis : order_) {
      Expr& count = is_reduced(axis) ? length : rows;
      count = count * shape_[axis];
      outer_rows = is_reduced(axis) ? 1 : outer_rows * shape_[axis];
    }
    const auto holds = [&](const Expr& expr) { return assumptions_.holds(expr); };
    if (!is_by_columns()) {
      const bool stays_whole = holds(rows - example_.thresholds.fewest_rows) ||
                               (example_.target.gpu && holds(serial - length));
      return stays_whole ? std::nullopt : in_blocks();
    }
    const int64_t most_rows = example_.thresholds.most_partial_results / kFewestBlocks;
    // A GPU's block takes about a warp's width of columns. Long ones need enough such tiles.
    const bool needs_tiles = example_.target.gpu && !holds(serial / 2 - kWarpThreads * length);
    const int64_t fewest_columns =
        needs_tiles ? example_.thresholds.fewest_rows * kWarpThreads / 2 : kShortestSplitColumn;
    const bool stays_whole =
        holds(outer_rows - example_.thresholds.fewest_rows) ||
        holds(kShortestSplitColumn - 1 - length) || holds(rows - most_rows - 1) ||
        (is_broadcast && holds(sym::min(kLongestCachedColumn - length, rows - fewest_columns)));
    return stays_whole ? std::nullopt : in_blocks();
  }

 private:
  int64_t size(int axis) const { return assumptions_.example(shape_[axis]); }
  bool is_reduced(int axis) const { return std::ranges::count(reduce_.axes, axis) != 0; }

  Expr result_count(const Reduce& part) const {
    graph::Shape shape = shape_;
    for (const int axis : part.axes) {
      const bool is_blocked = part.blocks && part.blocks->axis == axis;
      shape[axis] = is_blocked ? sym::ceil_div(shape[axis], part.blocks->size) : 1;
    }
    return sym::product(shape);
  }

  /// A yes is guarded, since the plan would else serve a longer axis with the same blocks.
  bool leaves_few_results(const Reduce& part) const {
    return assumptions_.holds(example_.thresholds.most_partial_results - result_count(part));
  }

  /// A short innermost run, as in a channels-last group norm, is better left until the rest is
  /// done.
  std::optional<Reduce> without_short_run() const {
    Reduce outer = reduce_;
    int64_t run = 1;
    for (auto axis = order_.begin(); axis != order_.end() && is_reduced(*axis); ++axis) {
      run *= size(*axis);
      std::erase(outer.axes, *axis);
    }
    int64_t rest = 1;
    for (const int axis : outer.axes) rest *= size(axis);
    return run > 1 && run < kShortestRun && rest >= kLeastShrinkage ? std::optional(outer)
                                                                    : std::nullopt;
  }

  /// How many trips of `axis`, each over `inside` elements, leave enough blocks to keep all busy.
  int64_t trips_in_block(int axis, int64_t inside) const {
    const int64_t least = example_.thresholds.least_block_elements / inside;
    const int64_t most = std::max(kMostBlockElements / inside, least);
    if (!example_.target.gpu) return std::clamp(size(axis) / kEnoughBlocks, least, most);

    const int64_t elements = assumptions_.example(sym::product(shape_));
    const int64_t processors = example_.target.gpu->processors;
    if (!is_by_columns())
      return std::clamp(elements / inside / processors / kBlocksInProcessor, least, most);
    // Beside a reduction of each row, a block takes whole rows. Else it takes a tile of the
    // columns, and so can go much further down them, which leaves few partial results.
    if (has_row_reduction()) return std::clamp(elements / inside / processors, least, most);
    const int64_t across = std::min(inside, kColumnsInTile);
    const int64_t longest = std::min(size(axis) / 2, example_.thresholds.longest_narrow_column);
    const int64_t wanted = elements / across / processors / kBlocksInProcessor;
    return std::max(std::min(std::max(wanted, kShortestSplitColumn / 2), longest), least);
  }

  /// Whether the graph also reduces a tensor of this shape along its innermost axis.
  bool has_row_reduction() const {
    for (Value value{0}; value.id < example_.graph.size(); ++value.id) {
      const Node& node = example_.graph[value];
      const auto* other = node.as<Reduce>();
      if (other != nullptr && std::ranges::count(other->axes, order_.front()) != 0 &&
          example_.graph[node.operands[0]].shape == shape_) {
        return true;
      }
    }
    return false;
  }

  /// Reduces the inner axes whole, one axis in blocks, and leaves those outside it for later.
  std::optional<Reduce> in_blocks() const {
    const int64_t least_elements = example_.thresholds.least_block_elements;
    const int64_t least_shrinkage = example_.thresholds.least_block_shrinkage;
    Reduce part{reduce_.combiner};
    int64_t inside = 1;
    int64_t shrinkage = 1;
    for (const int axis : order_) {
      if (is_reduced(axis)) {
        part.axes.insert(std::ranges::upper_bound(part.axes, axis), axis);
        const int64_t wanted =
            std::max({trips_in_block(axis, inside), least_shrinkage / shrinkage, int64_t{2}});
        for (int64_t block = power_of_two_below(wanted); block < size(axis); block *= 2) {
          part.blocks = {axis, block};
          if (leaves_few_results(part)) return part;
        }
        part.blocks.reset();
        shrinkage *= size(axis);
      }
      inside *= size(axis);
      const bool is_enough = shrinkage >= least_shrinkage && inside >= least_elements;
      if (is_enough && part.axes != reduce_.axes && leaves_few_results(part)) return part;
    }
    return std::nullopt;
  }

  const Reduce& reduce_;
  graph::Shape shape_;
  const Example& example_;
  sym::Assumptions& assumptions_;
  /// Innermost first, without those of extent 1.
  std::vector<int> order_;
};

class ReductionPlanner {
 public:
  ReductionPlanner(graph::Rewritten& result, const Example& example, bool may_split)
      : graph_(result.graph), images_(result.images), example_(example), may_split_(may_split) {}

  /// On a GPU, has a sum over rows that would be read again share the pass that it waits for.
  std::optional<Value> add_to_earlier_pass(Value source, const Sizes& strides, bool is_broadcast) {
    if (!may_split_ || !example_.target.gpu) return std::nullopt;
    const Node& node = example_.graph[source];
    const auto& reduce = std::get<Reduce>(node.operation);
    const Value terms = images_[node.operands[0].id];
    const ReductionLayout layout(reduce, graph_[terms].shape, strides, example_);
    if (!layout.has_rows_longer_than(schedule::longest_row_in_registers(*example_.target.gpu))) {
      return std::nullopt;
    }
    std::optional<CentredSum> centred = find_centred_sum(example_.graph, source);
    if (!centred) return add_sum_of_exponentials(graph_, reduce, terms);
    // A second pass over shared memory costs less than float64 does on most GPUs.
    const int64_t held = schedule::largest_table_bytes(example_.target) / size_of(node.dtype);
    if (!layout.has_rows_longer_than(held)) return std::nullopt;
    centred->x = images_[centred->x.id];
    centred->centre = images_[centred->centre.id];
    return centred_sums_.add(*centred, reduce.axes, [&](Value offsets) {
      return add(reduce, offsets, strides, is_broadcast);
    });
  }

  Value add(const Reduce& reduce, Value operand, const Sizes& strides, bool is_broadcast) {
    const ReductionLayout layout(reduce, graph_[operand].shape, strides, example_);
    const std::optional<Reduce> first =
        may_split_ && !reduce.blocks ? layout.first_part(is_broadcast) : std::nullopt;
    if (!first) return add_whole(reduce, operand, layout.is_long(reduce, may_split_));

    const Value partial = first->blocks ? add_whole(*first, operand, layout.is_long(*first, true))
                                        : add(*first, operand, strides, false);
    Reduce second = reduce;
    std::erase_if(second.axes, [&](int axis) { return graph_[partial].shape[axis] == 1; });
    return second.axes.empty() ? partial : add_whole(second, partial, true);
  }

 private:
  Value add_whole(const Reduce& reduce, Value operand, bool is_long) {
    const bool rounds = reduce.combiner == graph::Op::Add || reduce.combiner == graph::Op::Mul;
    if (!is_long || !rounds || graph_[operand].dtype != DType::Float32)
      return graph_.add(reduce, {operand});
    const auto cast = [&](Value value, DType dtype) {
      return graph_.add(graph::Elementwise{graph::Op::Cast, dtype}, {value});
    };
    return cast(graph_.add(reduce, {cast(operand, DType::Float64)}), DType::Float32);
  }

  Graph& graph_;
  const std::vector<Value>& images_;
  const Example& example_;
  bool may_split_;
  CentredSums centred_sums_{graph_};
};

}  // namespace

graph::Rewritten plan_reductions(const Example& example,
                                 const std::vector<graph::Shape>& input_strides, bool may_split) {
  const std::vector<Sizes> strides = guess_strides(example, input_strides);
  const std::vector<bool> is_broadcast = find_broadcast(example.graph);
  graph::Rewritten result;
  ReductionPlanner planner(result, example, may_split);
  result.rewrite(example.graph, [&](Value value, const std::vector<Value>& operands) {
    const Node& node = example.graph[value];
    const auto* scatter = node.as<graph::Scatter>();
    if (scatter != nullptr && !scatter->combiner && example.target.gpu && may_split) {
      return add_settled_scatter(result.graph, *scatter, operands, example.assumptions);
    }
    const auto* reduce = node.as<Reduce>();
    if (reduce == nullptr) return result.graph.add(node.operation, operands);
    const Sizes& layout = strides[node.operands[0].id];
    const std::optional<Value> merged =
        planner.add_to_earlier_pass(value, layout, is_broadcast[value.id]);
    return merged ? *merged : planner.add(*reduce, operands[0], layout, is_broadcast[value.id]);
  });
  return result;
}

}  // namespace frit::segment
