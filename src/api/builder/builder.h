#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "api/builder/definition.h"
#include "frit/fusion.h"
#include "frit/value.h"
#include "graph/graph.h"

namespace frit::api {

class Builder;

/// A node, with the means to add more nodes after it. It lasts for one call of an operator.
struct Wire {
  Builder* builder;
  graph::Value value;

  /// Valid until the next node is added.
  const graph::Node& node() const;

  DType dtype() const { return node().dtype; }
  int rank() const { return node().rank(); }
  graph::Shape shape() const { return node().shape; }

  /// See `Definition::is_scalar`.
  bool is_scalar() const;
  std::optional<Number> as_constant() const;
  /// The constant, rounded to float64. It may be complex, with no imaginary part.
  std::optional<double> as_real() const;
};

/// One call of an operator: takes the user's arguments, adds nodes, and hands back a value. Every
/// node and every error carries the operator's name.
class Builder {
 public:
  Builder(const Fusion& fusion, std::string_view name)
      : definition_(fusion.definition_), name_(name) {}
  Builder(const Value& member, std::string_view name)
      : definition_(member.definition_), name_(name) {}
  /// If the operator raises an error, its nodes lose their effects, and it requires nothing.
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  std::string_view name() const { return name_; }
  Definition& definition() const { return *definition_; }

  /// Raises an error if `operand` belongs to another fusion.
  Wire take(const Operand& operand);
  /// Also raises one if it has axes. `role` says what it is for: "fill value".
  Wire take_scalar(const Operand& operand, std::string_view role);
  /// Also raises one if it is not an integer.
  Wire take_integer(const Operand& operand, std::string_view role);
  /// Also raises one if it cannot be part of a shape.
  sym::Expr take_size(const Operand& operand, std::string_view role);
  graph::Shape take_sizes(const Sizes& operands, std::string_view role);

  /// `axis`, counted from the front of `rank` axes.
  int take_axis(int64_t axis, int rank) const;
  /// Likewise; raises an error if one repeats.
  std::vector<int> take_axes(const Axes& axes, int rank) const;

  /// Arithmetic on complex numbers becomes that on their parts.
  Wire add(graph::Operation operation, const std::vector<Wire>& operands = {});
  Wire add_tensor_input(DType dtype, const std::vector<int64_t>& extents);
  Wire add_scalar_input(DType dtype);
  Wire constant(Number number, DType dtype);
  /// An int64 scalar.
  Wire size(const sym::Expr& expr);

  /// Has `check` look at the values of `scalars`: now if they are constants, and otherwise before
  /// each call runs anything.
  void require(const std::vector<Wire>& scalars, Requirement::Check check);

  Value give(Wire result, bool is_scalar) const {
    return {definition_, result.value.id, is_scalar};
  }
  Tensor tensor(Wire result) const { return Tensor(give(result, false)); }
  Scalar scalar(Wire result) const { return Scalar(give(result, true)); }

 private:
  Wire observed(graph::Value value);

  std::shared_ptr<Definition> definition_;
  std::string_view name_;
  graph::Value first_node_{definition_->graph.size()};
  size_t earlier_requirements_ = definition_->requirements.size();
  int earlier_exceptions_ = std::uncaught_exceptions();
};

/// Bool, int64 or float64.
DType natural_dtype(const Number& number);

/// The output that overwrites `target` with `value`, not yet added to the graph. Raises an error
/// unless `target` is a tensor input that `value` fits and that no other output overwrites.
graph::Output update_of(Wire target, Wire value);

}  // namespace frit::api
