#include "graph/sharding/axis_maps.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "graph/memory.h"
#include "support/match.h"
#include "support/transformed.h"
#include "symbolic/rewrite.h"

namespace frit::graph {
namespace {

using sym::Atom;

constexpr int kWhole = AxisMap::kWhole;

bool is_extent(const Graph& graph, const Atom& atom) {
  return atom.is_symbol() && std::ranges::none_of(graph.inputs(), [&](Value input) {
           const auto* scalar = graph[input].as<ScalarInput>();
           return scalar != nullptr && scalar->symbol == atom.symbol();
         });
}

bool is_never_negative(const Graph& graph, const sym::Expr& expr) {
  return expr.constant_term() >= 0 && std::ranges::all_of(expr.terms(), [&](const sym::Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, [&](const Atom& atom) {
                    return is_extent(graph, atom);
                  });
         });
}

sym::Expr plain(const Graph& graph, const sym::Expr& extent) {
  return sym::map_atoms(extent, [&](const Atom& atom) -> sym::Expr {
    if (atom.kind() != Atom::Kind::IfNegative) return atom;
    const bool is_decided = is_never_negative(graph, plain(graph, atom.operands()[0]));
    return is_decided ? plain(graph, atom.operands()[2]) : atom;
  });
}

class Labeller {
 public:
  Labeller(const Graph& graph, const Node& node) : graph_(graph), node_(node) {
    for (const Value operand : node.operands)
      map_.operands.emplace_back(graph[operand].rank(), kWhole);
    map_.can_cut.resize(node.rank());
    map_.label_count = node.rank();
  }

  AxisMap run() && {
    match(
        node_.operation, [&](const Elementwise&) { align(); }, [&](const Check&) { align(); },
        [&](const Boundary&) { align(); }, [&](const Pad& op) { align_but(op.axis); },
        [&](const Cat& op) { align_but(op.axis); }, [&](const Scan& op) { align_but(op.axis); },
        [&](const Gather& op) { gather(op); }, [&](const Scatter& op) { align_but(op.axis); },
        [&](const Slice& op) {
          align_but(op.start == 0 && op.step == 1 ? changed(op.axis) : op.axis);
        },
        [&](const DynamicSlice& op) {
          align_but(fixed_start(graph_[node_.operands[1]]) == 0 ? changed(op.axis) : op.axis);
        },
        [&](const UpdateSlice&) { update_slice(); }, [&](const Unfold& op) { align_but(op.axis); },
        [&](const Sort&) { align_but(node_.rank() - 1); }, [&](const AsReal&) { align(); },
        [&](const AsComplex&) {
          for (int axis = 0; axis < node_.rank(); ++axis) link(0, axis, axis);
        },
        [&](const Permute& op) { permute(op); }, [&](const Broadcast&) { broadcast(); },
        [&](const Reshape&) { reshape(); }, [&](const Reduce& op) { reduce(op); },
        [&](const Matmul& op) { matmul(op); }, [](const auto& /*needs_whole_operands*/) {});
    return std::move(map_);
  }

 private:
  const Shape& shape(int operand) const { return graph_[node_.operands[operand]].shape; }

  void link(int operand, int axis, int result_axis) {
    map_.operands[operand][axis] = result_axis;
    map_.can_cut[result_axis] = true;
  }

  /// Axis by axis, for each operand that is not a scalar.
  void align() {
    for (int k = 0; k < std::ssize(node_.operands); ++k) {
      for (int axis = 0; axis < std::ssize(shape(k)); ++axis) link(k, axis, axis);
    }
  }

  void keep_whole(int axis) {
    for (std::vector<int>& labels : map_.operands) std::ranges::replace(labels, axis, kWhole);
    map_.can_cut[axis] = false;
  }

  void align_but(std::optional<int> axis) {
    align();
    if (axis) keep_whole(*axis);
  }

  /// None if a slice along it takes everything.
  std::optional<int> changed(int axis) const {
    return shape(0)[axis] == node_.shape[axis] ? std::nullopt : std::optional(axis);
  }

  /// Any index may name any element of the source along the axis.
  void gather(const Gather& op) {
    align();
    map_.operands[0][op.axis] = kWhole;
  }

  void update_slice() {
    align();
    for (int axis = 0; axis < node_.rank(); ++axis) {
      if (shape(0)[axis] != shape(1)[axis]) keep_whole(axis);
    }
  }

  void permute(const Permute& op) {
    for (int axis = 0; axis < node_.rank(); ++axis) link(0, op.axes[axis], axis);
  }

  void broadcast() {
    const int added = node_.rank() - static_cast<int>(shape(0).size());
    map_.can_cut.assign(node_.rank(), true);
    for (int axis = added; axis < node_.rank(); ++axis) {
      if (shape(0)[axis - added] != 1) link(0, axis - added, axis);
    }
  }

  /// Two axes are cut alike if they start at the same element: [6, 4, 5] to [3, 2, 20] links 6 to
  /// 3, and 4 to 20.
  void reshape() {
    const Shape before = plain_shape(graph_, graph_[node_.operands[0]]);
    const Shape after = plain_shape(graph_, node_);
    const std::span from(before);
    const std::span to(after);
    const bool keeps_axes = node_.as<Reshape>()->is_check;
    for (int a = 0; a < std::ssize(from); ++a) {
      for (int b = 0; b < std::ssize(to); ++b) {
        if (map_.operands[0][a] != kWhole || map_.can_cut[b]) continue;
        const bool starts_alike = sym::product(from.first(a)) == sym::product(to.first(b)) ||
                                  sym::product(from.subspan(a)) == sym::product(to.subspan(b));
        if (keeps_axes ? a == b : starts_alike && from[a] != 1 && to[b] != 1) link(0, a, b);
      }
    }
  }

  void reduce(const Reduce& op) {
    using enum ops::Combine;
    align();
    for (const int axis : op.axes) keep_whole(axis);
    for (const ops::Combine combine : {Sum, Prod, Max, Min}) {
      if (combiner_for(op_for(combine), node_.dtype) != op.combiner) continue;
      map_.combiner = combine;
      for (const int axis : op.axes) map_.operands[0][axis] = map_.label_count++;
      return;
    }
  }

  void matmul(const Matmul& op) {
    const auto a = static_cast<int>(shape(0).size());
    const auto b = static_cast<int>(shape(1).size());
    const int batch = std::max(std::max(a, b) - 2, 0);
    for (const auto& [operand, rank] : {std::pair(0, a), std::pair(1, b)}) {
      for (int axis = 0; axis < rank - 2; ++axis) {
        if (shape(operand)[axis] != 1) link(operand, axis, batch - (rank - 2) + axis);
      }
    }
    if (a > 1) link(0, a - 2, batch);
    if (b > 1) link(1, op.transposes_second ? 0 : b - 1, node_.rank() - 1);
    const int k = map_.label_count++;
    map_.operands[0][a - 1] = k;
    map_.operands[1][b == 1 ? 0 : op.transposes_second ? 1 : b - 2] = k;
  }

  const Graph& graph_;
  const Node& node_;
  AxisMap map_;
};

}  // namespace

Shape plain_shape(const Graph& graph, const Node& node) {
  return transformed(node.shape, [&](const sym::Expr& extent) { return plain(graph, extent); });
}

AxisMap axis_map(const Graph& graph, const Node& node) { return Labeller(graph, node).run(); }

}  // namespace frit::graph
