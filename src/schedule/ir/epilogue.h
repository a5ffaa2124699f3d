#pragma once

#include <map>
#include <string_view>

#include "graph/graph.h"
#include "schedule/ir/buffer.h"
#include "symbolic/scope.h"

// The *epilogue* of a product is what is pointwise over it: each element of the product goes into
// one element of each such tensor, so a finished tile of the one gives a finished part of the
// other.

namespace frit::schedule {

/// The loop over one axis of a product, which an epilogue's indices are written in.
inline sym::Symbol product_variable(int axis) { return {sym::Symbol::Role::Loop, axis}; }

/// The index that those loops walk, and their ranges.
Index product_element(const graph::Shape& shape);
sym::Scope product_scope(const graph::Shape& shape, sym::Assumptions& assumptions);

/// Follows the elements of products forwards, node by node.
class Epilogues {
 public:
  /// Where element [i0, i1, ...] of a product goes.
  ///
  ///   permute(reshape(product[6, 128], [6, 2, 64]), {1, 0, 2})      [i1 / 64, i0, i1 % 64]
  struct Image {
    graph::Shape product_shape;
    Index index;

    friend bool operator==(const Image&, const Image&) = default;
  };

  Epilogues(const graph::Graph& graph, sym::Assumptions& assumptions)
      : graph_(graph), assumptions_(assumptions) {}

  void start(graph::Value product);
  /// Adds `user` to the epilogue that `operand` is in, or else says why it cannot be added. Several
  /// products share an epilogue where they have one shape, and meet element for element.
  std::string_view extend(graph::Value user, graph::Value operand);
  /// Follows every product in the graph of a segment. Says why one kernel cannot compute them with
  /// all the outputs as their epilogue; empty if it can.
  std::string_view cover_graph();

  bool contains(graph::Value value) const { return images_.contains(value); }
  const Image& operator[](graph::Value value) const { return images_.at(value); }

 private:
  Index index_in_user(graph::Value user, graph::Value operand) const;

  const graph::Graph& graph_;
  sym::Assumptions& assumptions_;
  std::map<graph::Value, Image> images_;
};

/// Whether a product reads through this node for free: it is a view or a cast.
bool passes_to_product(const graph::Node& node);

}  // namespace frit::schedule
