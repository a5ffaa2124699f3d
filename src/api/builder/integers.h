#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "graph/graph.h"
#include "symbolic/expr.h"

namespace frit::api {

/// What is known about the integers of a definition. A scalar is always a node, which wraps and
/// raises as tensors do; where it is simple arithmetic it is also an expression, for use in shapes.
class Integers {
 public:
  /// Learns from the newest node of `graph`.
  void observe(const graph::Graph& graph, graph::Value value);

  /// Gives `value` the expression that `derive` makes, unless it overflows or grows too large.
  void define(graph::Value value, const std::function<std::optional<sym::Expr>()>& derive);

  std::optional<sym::Expr> expression(graph::Value value) const;

  /// Also covers an integer that any arithmetic makes of constants alone, as in `cast(2.5 * 7)`.
  std::optional<sym::Expr> size(graph::Value value) const;

  /// Whether `extent` is the -1 of a tensor input.
  bool is_declared(const sym::Expr& extent) const { return declared_.contains(extent); }

  /// False where it cannot be proved.
  bool is_non_negative(const sym::Expr& expr) const;

 private:
  bool is_beyond_int64(graph::Value value) const;
  bool is_non_negative(const sym::Atom& atom) const;
  std::optional<Literal> fold(const graph::Node& node) const;
  std::optional<sym::Expr> derive(const graph::Graph& graph, const graph::Node& node) const;
  sym::Expr truncated_quotient(const sym::Expr& a, const sym::Expr& b) const;

  std::map<graph::Value, sym::Expr> expressions_;
  /// The scalars of any dtype that come from constants alone.
  std::map<graph::Value, Literal> constants_;
  std::set<sym::Expr> declared_;
  /// The extents that the user has asked for.
  std::set<sym::Expr> measured_;
};

}  // namespace frit::api
