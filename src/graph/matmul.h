#pragma once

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

/// The nodes that the kernels of chains compute: each product that has a `Matmul::tile`, and all
/// that follows it, up to and including a boundary.
class Chains {
 public:
  explicit Chains(const Graph& graph);

  bool contains(Value value) const { return is_member_[value.id]; }

 private:
  std::vector<bool> is_member_;
};

}  // namespace frit::graph
