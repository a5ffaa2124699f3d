#include "graph/matmul.h"

#include <algorithm>
#include <utility>

namespace frit::graph {
namespace {

/// A vector is one row.
Matrices with_rank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return {Shape(shape.begin(), shape.end() - 2), shape[rank - 2], shape[rank - 1]};
}

}  // namespace

Shape Matrices::shape() const {
  Shape whole = batch;
  whole.insert(whole.end(), {rows, columns});
  return whole;
}

MatmulOperands as_matrices(const Matmul& matmul, const Shape& first, const Shape& second) {
  const size_t rank = std::max({first.size(), second.size(), size_t{2}});
  MatmulOperands operands{with_rank(first, rank), with_rank(second, rank)};
  if (matmul.row_groups > 0) std::swap(operands.first.rows, operands.first.columns);
  if (matmul.transposes_second || second.size() == 1) {
    std::swap(operands.second.rows, operands.second.columns);
  }
  return operands;
}

Chains::Chains(const Graph& graph) {
  const auto continues = [&](Value operand) {
    return contains(operand) && !graph[operand].is<Boundary>();
  };
  for (const Node& node : graph.nodes()) {
    const bool has_tile = node.is<Matmul>() && node.as<Matmul>()->tile;
    is_member_.push_back(has_tile || std::ranges::any_of(node.operands, continues));
  }
}

}  // namespace frit::graph
