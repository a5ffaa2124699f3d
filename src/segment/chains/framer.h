#pragma once

#include <map>
#include <set>
#include <vector>

#include "schedule/ir/epilogue.h"
#include "segment/chains/chain.h"
#include "symbolic/scope.h"

namespace frit::segment {

/// First products of one shape, and the nodes that are pointwise over them.
struct Scores {
  Shape shape;
  std::set<Value> nodes;
};

/// Builds one chain, a consumer at a time. It walks back from each through views and pointwise
/// operators, with an index in the loop variables of the first products, and so leaves the views on
/// the chain's inputs.
///
///   view(q @ k^T, [2, 3, m, n]) + bias[3, 1, n]     is   q @ k^T + reindex(bias, [i0 % 3, 0, i2])
class Framer {
 public:
  /// With `is_transposed`, the chain's rows are the N axis of the products.
  Framer(const Example& example, const schedule::Epilogues& images, const Scores& scores,
         bool is_transposed, graph::Matmul::Tile tile);

  /// Consumers must come in the order of the graph.
  void add(Consumer consumer);
  const Chain& chain() const { return chain_; }

 private:
  using Element = std::pair<Value, Index>;

  Value add_scores(Value root);
  Element behind_views(Element element) const;
  bool is_computed_inside(const Element& element) const;
  Value add_element(const Element& element, const std::vector<Element>& operands);
  Value add_input(const Element& element, Chain::Input::Kind kind = Chain::Input::Kind::Tensor);
  /// With `keeps_half`, it is the half that `operand` was widened from, if there is one.
  Value add_operand(Value operand, bool transposes, std::optional<int> column_axis,
                    bool keeps_half = false);
  Value add_first_product(Value product);
  Value add_reduction(Op combiner, Value scores);
  Value add_second_product(const Consumer& consumer, Value scores);
  Value add_gather(const Element& indices, Value scores);
  void follow_rows_up_to(Value end);

  const Example* example_;
  const schedule::Epilogues* images_;
  const Scores* scores_;
  bool is_transposed_;
  sym::Scope scope_;
  sym::Symbol row_;
  sym::Symbol column_;
  Chain chain_;
  std::map<Element, Value> known_;
  /// The consumers that reduce, and the views and pointwise operators after them, up to
  /// `followed_`.
  std::set<Value> after_rows_;
  Value followed_;
};

}  // namespace frit::segment
