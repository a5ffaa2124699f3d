#include "graph/specialize.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "graph/matmul.h"
#include "graph/rebuild.h"
#include "graph/unify.h"
#include "support/fail.h"
#include "support/match.h"

namespace frit::graph {
namespace {

using sym::Expr;

constexpr size_t kMostFlattenedPieces = 64;

/// Adds nodes to a graph in their simplest form.
class Simplifier {
 public:
  Simplifier(Graph& graph, sym::Assumptions& assumptions)
      : graph_(graph), assumptions_(assumptions) {}

  /// `shape` is the shape that the node has.
  Value add(const Operation& operation, const std::vector<Value>& operands, DType dtype,
            const Shape& shape) {
    const bool looks_up =
        std::holds_alternative<Gather>(operation) || std::holds_alternative<Scatter>(operation);
    if (looks_up && is_empty(graph_[operands[0]].shape) && !is_empty(graph_[operands[1]].shape)) {
      fail<Error::Kind::Index>("{}: every index is out of range for an axis of extent 0",
                               name_of(operation));
    }
    if (!std::holds_alternative<TensorInput>(operation) && is_empty(shape)) {
      return broadcast(unique(Constant{Literal::of(false, dtype)}, {}), shape);
    }
    return match(
        operation, [&](const Elementwise& op) { return elementwise(op, operands, shape); },
        [&](const Reshape&) { return reshape(operands[0], shape); },
        [&](const Broadcast&) { return broadcast(operands[0], shape); },
        [&](const Slice& op) { return slice(op, operands[0]); },
        [&](const Pad& op) { return pad(op, operands[0], operands[1], shape); },
        [&](const Cat& op) { return cat(op, operands); },
        [&](const Reduce& op) { return reduce(op, operands[0], shape); },
        [&](const Matmul& op) { return matmul(op, operands[0], operands[1], dtype, shape); },
        [&](const Scatter& op) {
          return is_empty(graph_[operands[1]].shape) ? operands[0] : unique(op, operands);
        },
        [&](const auto& op) { return unique(op, operands); });
  }

 private:
  bool is_empty(const Shape& shape) const {
    return std::ranges::any_of(shape, [&](const Expr& e) { return assumptions_.example(e) == 0; });
  }

  Value unique(const Operation& operation, const std::vector<Value>& operands) {
    const auto [place, is_new] = known_.try_emplace({operands, operation});
    if (is_new) place->second = graph_.add(operation, operands);
    return place->second;
  }

  Value elementwise(const Elementwise& op, std::vector<Value> operands, const Shape& shape) {
    if (op.op == Op::Cast && graph_[operands[0]].dtype == op.to) return operands[0];
    const std::optional<Shape> narrower = shape_before_broadcasts(operands, shape);
    if (!narrower) return unique(op, operands);
    for (Value& operand : operands) {
      if (graph_[operand].rank() == 0) continue;
      operand = graph_[operand].operands[0];
      if (graph_[operand].rank() != 0) operand = broadcast(operand, *narrower);
    }
    return broadcast(unique(op, operands), shape);
  }

  /// A smaller shape on which to compute, if every operand repeats along some axis of `shape`.
  std::optional<Shape> shape_before_broadcasts(const std::vector<Value>& operands,
                                               const Shape& shape) const {
    Shape joint(shape.size(), 1);
    for (const Value operand : operands) {
      if (graph_[operand].rank() == 0) continue;
      if (!graph_[operand].is<Broadcast>()) return std::nullopt;
      const Shape& from = graph_[graph_[operand].operands[0]].shape;
      for (size_t back = 1; back <= from.size(); ++back) {
        if (from[from.size() - back] != 1) joint[shape.size() - back] = shape[shape.size() - back];
      }
    }
    return joint != shape ? std::optional(joint) : std::nullopt;
  }

  Value reshape(Value value, const Shape& shape) {
    if (graph_[value].is<Reshape>()) value = graph_[value].operands[0];
    return graph_[value].shape == shape ? value : unique(Reshape{shape, false}, {value});
  }

  Value broadcast(Value value, const Shape& shape) {
    if (graph_[value].shape == shape) return value;
    if (graph_[value].is<Broadcast>()) value = graph_[value].operands[0];
    return unique(Broadcast{shape}, {value});
  }

  Value slice(const Slice& op, Value value) {
    const bool is_whole =
        op.start == 0 && op.step == 1 && op.extent == graph_[value].shape[op.axis];
    return is_whole ? value : unique(op, {value});
  }

  Value cat(const Cat& op, std::vector<Value> pieces) {
    std::erase_if(pieces, [&](Value piece) { return is_empty(graph_[piece].shape); });
    if (pieces.size() == 1) return pieces[0];
    // Each level of cats within cats adds a test to every piece inside it.
    std::vector<Value> flat;
    for (const Value piece : pieces) {
      const Node& node = graph_[piece];
      if (node.operation == Operation(op) &&
          flat.size() + node.operands.size() < kMostFlattenedPieces) {
        flat.insert(flat.end(), node.operands.begin(), node.operands.end());
      } else {
        flat.push_back(piece);
      }
    }
    return unique(op, flat);
  }

  Value reduce(Reduce op, Value value, const Shape& shape) {
    const Value start = unique(Constant{identity(op.combiner, graph_[value].dtype)}, {});
    if (is_empty(graph_[value].shape)) return broadcast(start, shape);
    std::erase_if(op.axes, [&](int axis) { return graph_[value].shape[axis] == 1; });
    if (!op.axes.empty()) return unique(op, {value});
    // Even one element is added to the identity, which makes -0.0 into 0.0.
    return op.combiner == Op::Add ? elementwise({Op::Add}, {start, value}, shape) : value;
  }

  /// The half that `value` is widened from to float32, if it is; else `value`.
  Value as_half(Value value) {
    const Shape shape = graph_[value].shape;
    const Node& node = graph_[graph_[value].is<Broadcast>() ? graph_[value].operands[0] : value];
    const bool widens = node.operation == Operation(Elementwise{Op::Cast, DType::Float32}) &&
                        is_half(graph_[node.operands[0]].dtype);
    return widens ? broadcast(node.operands[0], shape) : value;
  }

  /// The batch axes next to the rows join them, as far as `b` is the same along them.
  ///
  ///   a[2, 7, 64] x b[64, 16]      is  reshape(a[14, 64] x b[64, 16], [2, 7, 16])
  Value matmul(const Matmul& op, Value a, Value b, DType dtype, const Shape& shape) {
    if (is_empty(graph_[a].shape)) {
      return broadcast(unique(Constant{Literal::of(false, dtype)}, {}), shape);
    }
    if (const Value x = as_half(a), y = as_half(b); graph_[x].dtype == graph_[y].dtype) {
      a = x;
      b = y;
    }
    auto [first, second] = as_matrices(op, graph_[a].shape, graph_[b].shape);
    if (op.transposes_second && graph_[b].rank() == 2) b = unique(Permute{{1, 0}}, {b});
    b = reshape(b, second.shape());
    if (graph_[b].is<Broadcast>()) {
      const Value source = graph_[b].operands[0];
      Shape own = graph_[source].shape;
      own.insert(own.begin(), graph_[b].shape.size() - own.size(), 1);
      if (std::equal(own.end() - 2, own.end(), graph_[b].shape.end() - 2)) {
        b = source;
        second.batch.assign(own.begin(), own.end() - 2);
      }
    }
    a = reshape(a, first.shape());
    first.batch.assign(shape.begin(), shape.begin() + std::ssize(second.batch));
    a = broadcast(a, first.shape());
    while (!second.batch.empty() && second.batch.back() == 1) {
      first.rows = first.batch.back() * first.rows;
      first.batch.pop_back();
      second.batch.pop_back();
    }
    a = reshape(a, first.shape());
    b = reshape(b, second.shape());
    second.batch = first.batch;
    return reshape(unique(Matmul{}, {a, broadcast(b, second.shape())}), shape);
  }

  Value pad(const Pad& op, Value value, Value fill, const Shape& shape) {
    const Expr& total = shape[op.axis];
    const auto clamped = [&](const Expr& position) {
      return assumptions_.resolve(sym::min(sym::max(position, 0), total));
    };
    const Expr first = clamped(op.before);
    const Expr last = clamped(total - op.after);
    const auto is_positive = [&](const Expr& extent) { return assumptions_.decide(extent - 1); };
    const auto filler = [&](const Expr& extent) {
      Shape piece = shape;
      piece[op.axis] = extent;
      return broadcast(fill, piece);
    };
    if (!is_positive(last - first)) return filler(total);
    std::vector<Value> pieces;
    if (is_positive(first)) pieces.push_back(filler(first));
    pieces.push_back(slice({op.axis, first - op.before, last - first}, value));
    if (is_positive(total - last)) pieces.push_back(filler(total - last));
    return cat({op.axis}, pieces);
  }

  Graph& graph_;
  sym::Assumptions& assumptions_;
  std::map<std::pair<std::vector<Value>, Operation>, Value> known_;
};

}  // namespace

Rewritten specialize(const Graph& graph, sym::Assumptions& assumptions) {
  unify_extents(graph, assumptions);
  assumptions.freeze();
  const auto resolve = [&](const Expr& size) { return assumptions.resolve(size); };

  Rewritten result;
  Simplifier simplifier(result.graph, assumptions);
  result.rewrite(graph, [&](Value value, const std::vector<Value>& operands) {
    const Node& node = graph[value];
    Shape shape;
    for (const Expr& extent : node.shape) shape.push_back(resolve(extent));
    return simplifier.add(map_sizes(node.operation, resolve), operands, node.dtype, shape);
  });
  return result;
}

}  // namespace frit::graph
