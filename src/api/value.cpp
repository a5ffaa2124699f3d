#include "frit/value.h"

#include "api/builder/builder.h"
#include "support/fail.h"

namespace frit {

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
