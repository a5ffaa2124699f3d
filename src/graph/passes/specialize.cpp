#include "graph/passes/specialize.h"

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "graph/matmul.h"
#include "graph/memory.h"
#include "graph/passes/unify.h"
#include "support/fail.h"
#include "support/match.h"
#include "support/transformed.h"

namespace frit::graph {
namespace {

using sym::Expr;

constexpr size_t kMostFlattenedPieces = 64;
/// Up to this share of a buffer, an update is worth a kernel of its own, to save a copy of the
/// rest.
constexpr int64_t kBufferForEachUpdate = 8;
/// More than a circular pad has, whose few pieces fuse well.
constexpr int kFewestVersionsRead = 8;

/// The update-slices that fill a buffer which is read in between, as a loop fills its history.
/// Each reader of a cat would compute or copy all the earlier ones.
std::set<Value> find_filling_updates(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<int> versions_read(graph.size());
  for (const Value value : graph.values()) {
    if (!graph[value].is<UpdateSlice>() || uses[value.id] == 0) continue;
    const Value base = graph[value].operands[0];
    versions_read[value.id] = versions_read[base.id] + (uses[base.id] > 1 ? 1 : 0);
  }
  std::set<Value> found;
  for (const Value value : graph.values() | std::views::reverse) {
    if (!graph[value].is<UpdateSlice>()) continue;
    if (versions_read[value.id] >= kFewestVersionsRead) found.insert(value);
    if (found.contains(value) && graph[graph[value].operands[0]].is<UpdateSlice>())
      found.insert(graph[value].operands[0]);
  }
  return found;
}

/// Copies a graph, with each node in its simplest form.
class Simplifier {
 public:
  Simplifier(const Graph& source, sym::Assumptions& assumptions)
      : source_(source), assumptions_(assumptions) {}

  Rewritten run() && {
    for (const Output& output : source_.outputs()) {
      if (output.updates) targets_.insert(*output.updates);
    }
    add_nodes();
    for (Output output : source_.outputs()) {
      const Value value = std::exchange(output.value, result_.images[output.value.id]);
      if (output.updates) {
        output.value = as_update_of(graph_.target_of(output), output.value);
        result_.credit(value);
      }
      graph_.add_output(std::move(output));
    }
    return std::move(result_);
  }

 private:
  /// The same for a loop's body, which may overwrite its carried tensors.
  Graph run_on_body() && {
    for (int k = 0; k < std::ssize(source_.outputs()); ++k) targets_.insert(1 + k);
    add_nodes();
    for (const int position : targets_) {
      Output next{result_.images[source_.outputs()[position - 1].value.id]};
      if (first_base(graph_, next.value) == graph_.inputs()[position]) {
        next.updates = position;
      } else {
        std::vector<int>& row_major = next.axis_order.emplace(graph_[next.value].rank());
        std::iota(row_major.begin(), row_major.end(), 0);
      }
      graph_.add_output(std::move(next));
    }
    return std::move(graph_);
  }

  void add_nodes() {
    const auto resolve = [&](const Expr& size) { return assumptions_.resolve(size); };
    const auto iterates = [&](const Loop& loop) { return is_positive(resolve(loop.count)); };
    result_.rewrite_nodes(source_, [&](Value value, const std::vector<Value>& operands) {
      const Node& node = source_[value];
      Shape shape;
      for (const Expr& extent : node.shape) shape.push_back(resolve(extent));
      if (const auto* loop = node.as<Loop>()) {
        if (!iterates(*loop)) return zeros(node.dtype, shape);
        auto body =
            std::make_shared<const Graph>(Simplifier(*loop->body, assumptions_).run_on_body());
        return graph_.add(Loop{resolve(loop->count), std::move(body)}, operands);
      }
      if (const auto* carried = node.as<LoopResult>()) {
        const Node& loop = source_[node.operands[0]];
        if (!iterates(*loop.as<Loop>())) return result_.images[loop.operands[carried->position].id];
      }
      if (filling_updates_.contains(value) && !is_empty(shape))
        return update_slice(*node.as<UpdateSlice>(), operands, true);
      return add(map_sizes(node.operation, resolve), operands, node.dtype, shape);
    });
  }

  /// `shape` is the shape that the node has.
  Value add(const Operation& operation, const std::vector<Value>& operands, DType dtype,
            const Shape& shape) {
    const bool looks_up =
        std::holds_alternative<Gather>(operation) || std::holds_alternative<Scatter>(operation);
    if (looks_up && is_empty(graph_[operands[0]].shape) && !is_empty(graph_[operands[1]].shape)) {
      fail<Error::Kind::Index>("{}: every index is out of range for an axis of extent 0",
                               name_of(operation));
    }
    if (!std::holds_alternative<TensorInput>(operation) && is_empty(shape))
      return zeros(dtype, shape);
    return match(
        operation, [&](const Elementwise& op) { return elementwise(op, operands, shape); },
        [&](const Reshape&) { return reshape(operands[0], shape); },
        [&](const Permute& op) { return permute(op, operands[0]); },
        [&](const Broadcast&) { return broadcast(operands[0], shape); },
        [&](const Slice& op) { return slice(op, operands[0]); },
        [&](const Unfold& op) { return unfold(op, operands[0], shape); },
        [&](const DynamicSlice& op) { return dynamic_slice(op, operands[0], operands[1]); },
        [&](const UpdateSlice& op) { return update_slice(op, operands, false); },
        [&](const Collective& op) { return graph_.add(op, operands); },
        [&](const Pad& op) { return pad(op, operands[0], operands[1], shape); },
        [&](const Cat& op) { return cat(op, operands); },
        [&](const Reduce& op) { return reduce(op, operands[0], shape); },
        [&](const Matmul& op) { return matmul(op, operands[0], operands[1], dtype, shape); },
        [&](const Scatter& op) {
          return is_empty(graph_[operands[1]].shape) ? operands[0] : unique(op, operands);
        },
        [&](const auto& op) { return unique(op, operands); });
  }

  /// `value`, which is to overwrite `target`. Only as an update-slice can a collective go straight
  /// there.
  Value as_update_of(Value target, Value value) {
    if (!collective_behind(graph_, value)) return value;
    std::vector<Value> operands(2 + graph_[target].rank(), size(0));
    operands[0] = target;
    operands[1] = value;
    return unique(UpdateSlice{}, operands);
  }

  Value size(const Expr& expr) { return unique(SizeValue{expr}, {}); }

  Value zeros(DType dtype, const Shape& shape) {
    return broadcast(unique(Constant{Literal::of(false, dtype)}, {}), shape);
  }

  bool is_positive(const Expr& extent) const { return assumptions_.decide(extent - 1); }

  bool is_empty(const Shape& shape) const {
    return std::ranges::any_of(shape, [&](const Expr& e) { return assumptions_.example(e) == 0; });
  }

  Value unique(const Operation& operation, const std::vector<Value>& operands) {
    return known_.add(graph_, operation, operands);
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
    return graph_[value].shape == shape ? value
                                        : unique(Reshape{.shape = shape, .infers = false}, {value});
  }

  Value permute(Permute op, Value value) {
    if (const auto* earlier = graph_[value].as<Permute>()) {
      for (int& axis : op.axes) axis = earlier->axes[axis];
      value = graph_[value].operands[0];
    }
    if (std::ranges::is_sorted(op.axes)) return value;
    // A collective can land in a slice through a reshape, which moving axes of extent 1 is.
    const Shape from = graph_[value].shape;
    auto moved = op.axes | std::views::filter([&](int axis) { return from[axis] != 1; });
    if (collective_behind(graph_, value) && std::ranges::is_sorted(moved))
      return reshape(value, transformed(op.axes, [&](int axis) { return from[axis]; }));
    return unique(op, {value});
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

  Value unfold(Unfold op, Value value, const Shape& shape) {
    op.size = assumptions_.example(op.size);
    if (op.size == 1) return reshape(slice({op.axis, 0, op.count, op.step}, value), shape);
    return unique(op, {value});
  }

  /// The start that takes effect, if the plan is specialised to it. `last` is the greatest that
  /// fits.
  std::optional<Expr> known_start(Value start, const Expr& last, bool clamps) const {
    std::optional<Expr> fixed = fixed_start(graph_[start]);
    // Unifying has guarded it.
    if (!clamps) return fixed;
    if (last == 0) return 0;
    // Guards subtract it, and must not overflow where users write the greatest int64 for "last".
    constexpr int64_t kFar = int64_t{1} << 61;
    if (fixed && fixed->is_constant()) {
      if (fixed->constant_term() <= 0) return 0;
      if (fixed->constant_term() >= kFar && assumptions_.holds(kFar - last)) {
        return assumptions_.resolve(last);
      }
    }
    if (!fixed || (assumptions_.holds(*fixed) && assumptions_.holds(last - *fixed))) return fixed;
    return assumptions_.resolve(sym::min(sym::max(*fixed, 0), last));
  }

  Value dynamic_slice(const DynamicSlice& op, Value value, Value start) {
    const std::optional<Expr> first =
        known_start(start, graph_[value].shape[op.axis] - op.extent, op.clamps);
    return first ? slice({op.axis, *first, op.extent}, value) : unique(op, {value, start});
  }

  Value update_slice(const UpdateSlice& op, std::vector<Value> operands, bool fills_buffer) {
    const Value base = operands[0];
    const Value update = operands[1];
    const Shape whole = graph_[base].shape;
    const Shape part = graph_[update].shape;
    if (is_empty(part)) return base;
    const auto* input = graph_[first_base(graph_, base)].as<TensorInput>();
    const bool may_be_in_place =
        (input != nullptr && targets_.contains(input->position)) ||
        (fills_buffer && assumptions_.example(sym::product(whole) -
                                              sym::product(part) * kBufferForEachUpdate) >= 0);
    const bool may_land = collective_behind(graph_, update).has_value();

    Shape corner;
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      Value& start = operands[2 + axis];
      if (const auto first = known_start(start, whole[axis] - part[axis], op.clamps)) {
        start = size(corner.emplace_back(*first));
      }
    }
    const bool is_fixed = corner.size() == whole.size();
    if (is_fixed && part == whole && !(may_be_in_place && may_land)) return update;
    const bool is_cat = is_fixed && !may_be_in_place && !may_land;
    return is_cat ? surrounded(update, base, corner, 0) : unique(op, operands);
  }

  /// `update` with the rest of `base` around it, along `axis` and those after it. Before that they
  /// have equal extents.
  Value surrounded(Value update, Value base, const Shape& corner, int axis) {
    if (axis == std::ssize(corner)) return update;
    const Expr& first = corner[axis];
    const Expr end = first + graph_[update].shape[axis];
    const Expr rest = graph_[base].shape[axis] - end;
    std::vector<Value> pieces;
    if (is_positive(first)) pieces.push_back(slice({axis, 0, first}, base));
    pieces.push_back(surrounded(update, slice({axis, first, end - first}, base), corner, axis + 1));
    if (is_positive(rest)) pieces.push_back(slice({axis, end, rest}, base));
    return cat({axis}, pieces);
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

  /// The batch axes next to the rows join them, as far as `b` is the same along them.
  ///
  ///   a[2, 7, 64] x b[64, 16]      is  reshape(a[14, 64] x b[64, 16], [2, 7, 16])
  Value matmul(const Matmul& op, Value a, Value b, DType dtype, const Shape& shape) {
    if (is_empty(graph_[a].shape)) return zeros(dtype, shape);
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
    const Matmul plain{.skips_zeros = op.skips_zeros, .may_round_first = op.may_round_first};
    return reshape(unique(plain, {a, broadcast(b, second.shape())}), shape);
  }

  Value pad(const Pad& op, Value value, Value fill, const Shape& shape) {
    const Expr& total = shape[op.axis];
    const auto clamped = [&](const Expr& position) {
      return assumptions_.resolve(sym::min(sym::max(position, 0), total));
    };
    const Expr first = clamped(op.before);
    const Expr last = clamped(total - op.after);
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
    return cat({op.axis, op.is_implicit}, pieces);
  }

  const Graph& source_;
  sym::Assumptions& assumptions_;
  const std::set<Value> filling_updates_ = find_filling_updates(source_);
  /// The positions of the inputs that may be overwritten.
  std::set<int> targets_;
  Rewritten result_;
  Graph& graph_ = result_.graph;
  UniqueNodes known_;
};

}  // namespace

Rewritten specialize(const Graph& graph, sym::Assumptions& assumptions) {
  unify_extents(graph, assumptions);
  assumptions.freeze();
  return Simplifier(graph, assumptions).run();
}

}  // namespace frit::graph
