#include "graph/passes/unify.h"

#include "graph/matmul.h"
#include "graph/memory.h"
#include "support/match.h"

namespace frit::graph {
namespace {

using sym::Expr;

/// A shorter sum costs little, and keeps the extents in the report as the user gave them.
constexpr size_t kMostTermsInCat = 8;

void unify_shapes(const Shape& a, const Shape& b, sym::Assumptions& assumptions) {
  for (size_t axis = 0; axis < a.size(); ++axis) assumptions.unify(a[axis], b[axis]);
}

class Unifier {
 public:
  Unifier(const Graph& graph, sym::Assumptions& assumptions)
      : graph_(graph), assumptions_(assumptions) {}

  void visit(const Node& node) {
    for (const Expr& extent : node.shape) {
      if (!assumptions_.holds(assumptions_.resolve(extent) - 1)) assumptions_.unify(extent, 0);
    }
    match(
        node.operation, [&](const Elementwise&) { unify_operands(node, -1); },
        [&](const Cat& cat) {
          unify_operands(node, cat.axis);
          name_boundaries(node, cat.axis);
        },
        [&](const Gather& gather) { unify_operands(node, gather.axis); },
        [&](const Scatter& scatter) {
          unify_operands(node, scatter.axis);
          assumptions_.unify(graph_[node.operands[1]].shape[scatter.axis],
                             graph_[node.operands[2]].shape[scatter.axis]);
        },
        [&](const Matmul& matmul) { unify_matmul(matmul, node); },
        [&](const Broadcast&) { unify_broadcast(operand_shape(node), node.shape); },
        [&](const Reshape& reshape) { unify_reshape(operand_shape(node), reshape, node.shape); },
        [&](const Slice& slice) { require_in_range(slice, operand_shape(node)[slice.axis]); },
        [&](const Unfold& unfold) { pin_windows(unfold, operand_shape(node)[unfold.axis]); },
        [&](const DynamicSlice&) { require_within(node, node.shape, operand_shape(node)); },
        [&](const UpdateSlice&) {
          require_within(node, graph_[node.operands[1]].shape, node.shape);
        },
        [&](const Sort& sort) {
          assumptions_.holds(assumptions_.resolve(operand_shape(node).back() - sort.count));
          assumptions_.holds(assumptions_.resolve(Sort::kLongestRow - operand_shape(node).back()));
        },
        [&](const Loop& loop) { unify_loop(loop); },
        [&](const SizeValue& size) { assumptions_.resolve(size.value); },
        [](const auto& /*requires_nothing*/) {});
  }

 private:
  const Shape& operand_shape(const Node& node) const { return graph_[node.operands[0]].shape; }

  int64_t example(const Expr& expr) { return assumptions_.example(assumptions_.resolve(expr)); }

  void unify_operands(const Node& node, int free_axis) {
    for (const Value operand : node.operands) {
      for (int axis = 0; axis < graph_[operand].rank(); ++axis) {
        if (axis != free_axis) assumptions_.unify(graph_[operand].shape[axis], node.shape[axis]);
      }
    }
  }

  /// Otherwise the index into each piece of a wide cat would sum the extents of all before it.
  ///
  ///   extents s0, s1, s2  become  s0, s3 - s0, s4 - s3,  so the pieces end at s0, s3, s4
  void name_boundaries(const Node& cat, int axis) {
    if (assumptions_.resolve(cat.shape[axis]).terms().size() <= kMostTermsInCat) return;
    Expr end;
    for (const Value piece : cat.operands) {
      end = assumptions_.shorten_sum(end, assumptions_.resolve(graph_[piece].shape[axis]));
    }
  }

  void unify_broadcast(const Shape& from, const Shape& to) {
    for (size_t axis = 0; axis < from.size(); ++axis) {
      const Expr& target = to[axis + to.size() - from.size()];
      if (assumptions_.resolve(from[axis]) == 1) continue;
      assumptions_.unify(from[axis], example(from[axis]) == example(target) ? target : 1);
    }
  }

  void unify_matmul(const Matmul& matmul, const Node& node) {
    const auto [first, second] =
        as_matrices(matmul, operand_shape(node), graph_[node.operands[1]].shape);
    assumptions_.unify(first.columns, second.rows);
    const Shape batch(node.shape.begin(), node.shape.begin() + std::ssize(first.batch));
    unify_broadcast(first.batch, batch);
    unify_broadcast(second.batch, batch);
  }

  void require_in_range(const Slice& slice, const Expr& whole) {
    if (example(slice.extent) == 0) return;
    for (const Expr& index : {slice.start, slice.start + (slice.extent - 1) * slice.step}) {
      assumptions_.holds(assumptions_.resolve(index));
      assumptions_.holds(assumptions_.resolve(whole - 1 - index));
    }
  }

  /// Schedulers unroll a window, so its size is a constant.
  void pin_windows(const Unfold& unfold, const Expr& whole) {
    assumptions_.unify(unfold.size, example(unfold.size));
    if (example(unfold.count * unfold.size) > 0)
      assumptions_.holds(assumptions_.resolve(whole - unfold.reach()));
  }

  void require_within(const Node& slice, const Shape& part, const Shape& whole) {
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      const Expr room = assumptions_.resolve(whole[axis] - part[axis]);
      if (!assumptions_.holds(room - 1)) assumptions_.unify(whole[axis], part[axis]);
    }
    for (const auto& [start, last] : unclamped_starts(graph_, slice)) {
      const std::optional<Expr> fixed = fixed_start(graph_[start]);
      if (!fixed) continue;
      assumptions_.holds(assumptions_.resolve(*fixed));
      assumptions_.holds(assumptions_.resolve(last - *fixed));
    }
  }

  void unify_loop(const Loop& loop) {
    const Graph& body = *loop.body;
    assumptions_.resolve(loop.count);
    unify_extents(body, assumptions_);
    for (int k = 0; k < loop.carried_count(); ++k) {
      unify_shapes(body[body.inputs()[1 + k]].shape, body[body.outputs()[k].value].shape,
                   assumptions_);
    }
  }

  /// Matches runs of axes that have equal products in the example, and unifies run by run.
  ///
  ///   [s0, s1, s2] to [s3, s4, s5, s6], where the example is [2, 7, 12] to [2, 7, 3, 4],
  ///   gives s3 = s0, s4 = s1 and s2 = s5*s6
  void unify_reshape(Shape from, const Reshape& reshape, Shape to) {
    if (reshape.is_check) unify_shapes(from, to, assumptions_);
    for (const Expr& requested : reshape.shape) {
      if (!assumptions_.holds(assumptions_.resolve(requested))) assumptions_.unify(requested, -1);
    }
    for (Shape* shape : {&from, &to}) {
      for (Expr& extent : *shape) extent = assumptions_.resolve(extent);
      std::erase(*shape, Expr(1));
    }
    const Expr count = assumptions_.resolve(sym::product(from));
    if (example(count) == 0 || count == assumptions_.resolve(sym::product(to))) return;

    Expr left = 1;
    Expr right = 1;
    for (size_t i = 0, j = 0; i < from.size() || j < to.size();) {
      const int64_t lead = example(left) - example(right);
      if (lead == 0 && i < from.size() && j < to.size()) {
        assumptions_.unify(left, right);
        left = from[i++];
        right = to[j++];
      } else if (lead < 0 || j == to.size()) {
        left = left * from[i++];
      } else {
        right = right * to[j++];
      }
    }
    assumptions_.unify(left, right);
  }

  const Graph& graph_;
  sym::Assumptions& assumptions_;
};

}  // namespace

void unify_extents(const Graph& graph, sym::Assumptions& assumptions) {
  Unifier unifier(graph, assumptions);
  for (const Node& node : graph.nodes()) unifier.visit(node);
  for (const Output& output : graph.outputs()) {
    if (!output.updates) continue;
    unify_shapes(graph[graph.target_of(output)].shape, graph[output.value].shape, assumptions);
  }
}

}  // namespace frit::graph
