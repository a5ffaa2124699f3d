#include "frit/fusion.h"

#include <optional>
#include <utility>

#include "api/builder/builder.h"
#include "api/builder/definition.h"
#include "api/builder/numbers.h"
#include "support/fail.h"

namespace frit {
namespace {

/// See `graph::Output::family`.
std::optional<int> family_of(const api::Definition& definition, graph::Value value) {
  const graph::Graph& graph = definition.graph;
  while ((graph[value].is_view() || graph[value].is<graph::DynamicSlice>()) &&
         !definition.copies.contains(value)) {
    value = graph[value].operands[0];
  }
  return graph[value].is<graph::TensorInput>() ? std::nullopt : std::optional(value.id);
}

}  // namespace

Fusion::Fusion() : definition_(std::make_shared<api::Definition>()) {}

Tensor Fusion::define_tensor(const std::vector<int64_t>& shape, DType dtype) {
  api::Builder builder(*this, "define_tensor");
  return builder.tensor(builder.add_tensor_input(dtype, shape));
}

Scalar Fusion::define_scalar(DType dtype) {
  api::Builder builder(*this, "define_scalar");
  return builder.scalar(builder.add_scalar_input(dtype));
}

Scalar Fusion::constant(Number value, std::optional<DType> dtype) {
  api::Builder builder(*this, "constant");
  if (dtype) api::require_fit("constant", "the value", value, *dtype);
  return builder.scalar(builder.constant(value, dtype.value_or(api::natural_dtype(value))));
}

void Fusion::add_output(const Value& value) {
  api::require_no_open_loop(*definition_, "add_output");
  graph::Output output{api::Builder(*this, "add_output").take(value).value};
  const auto& orders = definition_->axis_orders;
  if (const auto order = orders.find(output.value); order != orders.end()) {
    output.axis_order = order->second;
  }
  output.may_be_view = !value.is_scalar() && !definition_->copies.contains(output.value);
  output.family = family_of(*definition_, output.value);
  definition_->graph.add_output(std::move(output));
}

size_t Fusion::add_update(const Tensor& input, const Tensor& value) {
  api::Builder builder(*this, "add_output");
  const graph::Output update = api::update_of(builder.take(input), builder.take(value));
  definition_->graph.add_output(update);
  return update.updates.value();
}

void Fusion::expect_varying_extents() { definition_->extents_vary = true; }

DType Value::dtype() const { return definition_->graph[{node_}].dtype; }

int Value::rank() const { return definition_->graph[{node_}].rank(); }

Scalar::Scalar(Value value) : Value(std::move(value)) {
  if (!is_scalar()) fail<Error::Kind::Type>("expected a scalar, but was given a tensor");
}

Tensor::Tensor(Value value) : Value(std::move(value)) {
  if (is_scalar()) fail<Error::Kind::Type>("expected a tensor, but was given a scalar");
}

Scalar Tensor::size(int64_t axis) const {
  api::Builder builder(*this, "size");
  const sym::Expr extent = builder.take(*this).shape()[builder.take_axis(axis, rank())];
  return builder.scalar(builder.size(extent));
}

std::vector<Scalar> Tensor::shape() const {
  std::vector<Scalar> extents;
  extents.reserve(rank());
  for (int axis = 0; axis < rank(); ++axis) extents.push_back(size(axis));
  return extents;
}

}  // namespace frit
