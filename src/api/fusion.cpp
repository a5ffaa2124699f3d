#include "frit/fusion.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "api/builder/builder.h"
#include "api/builder/complex/complex.h"
#include "api/builder/definition.h"
#include "api/builder/numbers.h"
#include "distributed/world.h"
#include "graph/typing.h"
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

void require_all_ranks(const Mesh& mesh) {
  const int count = distributed::ranks().size;
  const bool is_filled = std::ranges::all_of(mesh.shape, [](int extent) { return extent > 0; }) &&
                         std::accumulate(mesh.shape.begin(), mesh.shape.end(), int64_t{1},
                                         std::multiplies()) == std::ssize(mesh.ranks);
  if (!is_filled)
    fail("shard: {} ranks cannot fill a mesh of {}", mesh.ranks.size(), bracketed(mesh.shape));
  if (!graph::is_permutation(mesh.ranks, count)) {
    fail("shard: the mesh has the ranks {}, but must have each of the job's {} once",
         bracketed(mesh.ranks), count);
  }
}

void require_fitting_sharding(const Sharding& sharding, const Mesh& mesh, int rank) {
  if (std::ssize(sharding) != rank)
    fail("shard: the sharding has {} entries, but the tensor has {} axes", sharding.size(), rank);
  std::set<int> seen;
  for (const int axis : sharding | std::views::join) {
    if (axis < 0 || axis >= std::ssize(mesh.shape))
      fail("shard: a mesh of {} has no axis {}", bracketed(mesh.shape), axis);
    if (!seen.insert(axis).second)
      fail("shard: axis {} of the mesh can cut a tensor only once", axis);
  }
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

Scalar Fusion::complex_constant(ComplexNumber value, std::optional<DType> dtype) {
  api::Builder builder(*this, "constant");
  const auto part = [&](double number) { return builder.constant(number, DType::Float64); };
  const api::Wire exact = api::joined({part(value.real), part(value.imag)});
  if (dtype && !is_complex(*dtype))
    fail<Error::Kind::Type>("constant: the value is complex, but the dtype is {}", *dtype);
  return builder.scalar(api::checked_cast(exact, dtype.value_or(DType::Complex128), "the value"));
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

void Fusion::shard(const Tensor& tensor, const Mesh& mesh, const Sharding& sharding) {
  const graph::Value value = api::Builder(*this, "shard").take(tensor).value;
  require_all_ranks(mesh);
  require_fitting_sharding(sharding, mesh, tensor.rank());
  std::optional<graph::Annotations>& annotations = definition_->annotations;
  if (annotations && annotations->mesh != mesh)
    throw Unsupported("shard: all the tensors of a fusion must be on one mesh");
  if (!definition_->open_loops.empty())
    throw Unsupported("shard: the tensors in the body of a loop are always replicated");
  if (!annotations) annotations = {.mesh = mesh};
  annotations->shardings[value] = sharding;
}

std::vector<Sharding> Fusion::output_shardings() const {
  return api::output_shardings(*definition_);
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
