#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace frit::graph {

/// An operand of a `Matmul`, seen as a batch of matrices.
struct Matrices {
  /// As many axes as the result's batch has, with 1 for those that the operand lacks.
  Shape batch;
  sym::Expr rows;
  sym::Expr columns;

  Shape shape() const;
};

struct MatmulOperands {
  Matrices first;
  Matrices second;
};

/// Reads two shapes, neither of rank 0, as `matmul` does. It does not check that they fit.
///
///   [8, 3, 5] and [5]      are  [8] of 3 x 5  and  [1] of 5 x 1
MatmulOperands as_matrices(const Matmul& matmul, const Shape& first, const Shape& second);

/// For a first product of a chain: its table of the blocks that may not be skipped, if it has one.
inline std::optional<Value> block_table(const Node& product) {
  return product.operands.size() > 2 ? std::optional(product.operands[2]) : std::nullopt;
}

/// Whether it is a product of a chain that sums over the rows, and not over the columns.
inline bool sums_rows(const Node& node) {
  return node.is<Matmul>() && node.as<Matmul>()->row_groups > 0;
}

/// The nodes that the kernels of chains compute: each product that has a `Matmul::tile`, and all
/// that follows it, up to and including a boundary.
class Chains {
 public:
  explicit Chains(const Graph& graph);

  bool contains(Value value) const { return is_member_[value.id]; }
  /// Whether it is a reduction or a product that takes a chain's scores.
  bool is_consumer(const Node& node) const {
    return node.is<Reduce, Matmul>() && contains(node.operands[0]);
  }

 private:
  std::vector<bool> is_member_;
};

}  // namespace frit::graph
