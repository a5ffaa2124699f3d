#include "graph/passes/pairs.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <utility>

#include "graph/passes/arguments.h"
#include "support/match.h"

namespace frit::graph {
namespace {

Shape with_last(Shape shape, int64_t extent) {
  shape.emplace_back(extent);
  return shape;
}

class PairWriter {
 public:
  explicit PairWriter(const Graph& source) : source_(source) {}

  Rewritten run() && {
    declare_inputs();
    add_nodes();
    for (Output output : source_.outputs()) {
      const Node& node = source_[output.value];
      if (is_complex(node.dtype) && !output.updates) {
        std::vector<int> row_major(node.rank());
        std::iota(row_major.begin(), row_major.end(), 0);
        output.axis_order = output.axis_order.value_or(row_major);
        output.axis_order->push_back(node.rank());
      }
      output.value = result_.images[output.value.id];
      output.may_be_view = false;
      graph_.add_output(std::move(output));
    }
    graph_.shardings = source_.shardings;
    return std::move(result_);
  }

 private:
  /// A loop passes complex values to its body as tensors.
  Graph run_on_body() && {
    add_nodes();
    result_.add_outputs(source_);
    return std::move(graph_);
  }

  /// In order, so that the symbols keep their numbers.
  void declare_inputs() {
    for (const Value input : source_.inputs()) {
      const Node& node = source_[input];
      const Shape shape = is_complex(node.dtype) ? with_last(node.shape, 2) : node.shape;
      declared_[input] = node.is<ScalarInput>() ? graph_.add_scalar_input(part_dtype(node.dtype))
                                                : graph_.add_tensor_input(part_dtype(node.dtype),
                                                                          declared_extents(shape));
      result_.credit(input);
    }
    for (const Value input : source_.inputs()) {
      const Node& node = source_[input];
      if (!node.is<ScalarInput>() || !is_complex(node.dtype)) continue;
      const Value imaginary = graph_.add_scalar_input(part_dtype(node.dtype));
      declared_[input] = graph_.add(
          Cat{0}, {graph_.reshape(declared_[input], {1}), graph_.reshape(imaginary, {1})});
      result_.credit(input);
    }
  }

  void add_nodes() {
    result_.rewrite_nodes(source_, [&](Value value, const std::vector<Value>& operands) {
      const Node& node = source_[value];
      if (declared_.contains(value)) return declared_.at(value);
      if (const auto* loop = node.as<Loop>()) {
        auto body = std::make_shared<const Graph>(PairWriter(*loop->body).run_on_body());
        return graph_.add(Loop{loop->count, std::move(body)}, operands, node.label);
      }
      if (node.is<AsReal>()) return operands[0];
      return is_complex(node.dtype) ? add_moved(node, operands)
                                    : graph_.add(node.operation, operands, node.label);
    });
  }

  /// Axes count from the front, so most operations stay as they are.
  Value add_moved(const Node& node, std::vector<Value> operands) {
    const int rank = node.rank();
    const auto add = [&](Operation operation) {
      return graph_.add(std::move(operation), operands, node.label);
    };
    const auto add_indexed = [&] {
      const Shape shape = graph_[operands[1]].shape;
      operands[1] =
          graph_.broadcast(graph_.reshape(operands[1], with_last(shape, 1)), with_last(shape, 2));
      return add(node.operation);
    };
    return match(
        node.operation,
        [&](const TensorInput& input) {
          return add(TensorInput{input.position, part_dtype(node.dtype), with_last(node.shape, 2)});
        },
        [&](const AsComplex&) {
          const Shape shape = with_last(node.shape, 2);
          if (graph_[operands[0]].shape == shape) return operands[0];
          return add(Reshape{.shape = shape, .infers = false, .is_check = true});
        },
        [&](Reshape reshape) {
          reshape.shape.emplace_back(2);
          return add(std::move(reshape));
        },
        [&](const Broadcast& broadcast) { return add(Broadcast{with_last(broadcast.shape, 2)}); },
        [&](Permute permute) {
          permute.axes.push_back(rank);
          return add(std::move(permute));
        },
        [&](const Unfold& unfold) {
          return graph_.add(Permute::moving(rank + 1, rank - 1, rank), {add(unfold)}, node.label);
        },
        [&](const UpdateSlice& update) {
          operands.push_back(graph_.constant(int64_t{0}, DType::Int64));
          return add(update);
        },
        [&](const Gather&) { return add_indexed(); }, [&](const Scatter&) { return add_indexed(); },
        [&](const auto& operation) { return add(operation); });
  }

  const Graph& source_;
  Rewritten result_;
  Graph& graph_ = result_.graph;
  std::map<Value, Value> declared_;
};

}  // namespace

bool has_complex_values(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    const auto* loop = node.as<Loop>();
    return loop != nullptr ? has_complex_values(*loop->body) : is_complex(node.dtype);
  });
}

Rewritten as_pairs(const Graph& graph) { return PairWriter(graph).run(); }

}  // namespace frit::graph
