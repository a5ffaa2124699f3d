// The operators that make a tensor out of scalars.

#include <cmath>

#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

Wire take_start_or_step(Builder& builder, const Operand& operand, std::string_view role,
                        DType dtype) {
  const Wire scalar = builder.take_scalar(operand, role);
  if (is_floating(scalar.dtype()) && !is_floating(dtype)) {
    fail<Error::Kind::Type>("iota: the {} is {}, but the dtype is {}", role, scalar.dtype(), dtype);
  }
  if (const auto real = scalar.as_real(); real && !std::isfinite(*real)) {
    fail("iota: the {} is {}, but must be finite", role, *real);
  }
  return scalar;
}

/// The first and the last element of an iota must fit `dtype`.
void require_ends_to_fit(Wire length, Wire start, Wire step, DType dtype) {
  if (dtype == DType::Int64 || dtype == DType::Float64 || !start.is_scalar() || !step.is_scalar())
    return;
  length.builder->require({length, start, step}, [dtype](std::span<const Number> values) {
    const double steps = as_double(values[0]) - 1;
    if (steps < 0) return;
    const Number last = as_double(values[1]) + steps * as_double(values[2]);
    api::require_fit("iota", "the start", values[1], dtype);
    api::require_fit("iota", "the last element", last, dtype);
  });
}

}  // namespace

Tensor full(const Fusion& fusion, const Sizes& shape, const Operand& value, DType dtype) {
  Builder builder(fusion, "full");
  const Wire fill =
      api::checked_cast(builder.take_scalar(value, "fill value"), dtype, "the fill value");
  const Wire result = broadcast_to(fill, builder.take_sizes(shape, "extent"));
  if (result.value != fill.value) builder.definition().copies.insert(result.value);
  return builder.tensor(result);
}

Tensor iota(const Fusion& fusion, const Operand& length, const Operand& start, const Operand& step,
            DType dtype) {
  Builder builder(fusion, "iota");
  if (dtype == DType::Bool || is_complex(dtype))
    fail<Error::Kind::Type>("iota: cannot count in {}", dtype);
  const Wire first = take_start_or_step(builder, start, "start", dtype);
  const Wire stride = take_start_or_step(builder, step, "step", dtype);
  if (stride.as_real() == 0) fail("iota: the step is 0");

  const DType computed = is_floating(dtype) ? DType::Float64 : DType::Int64;
  const Expr count = builder.take_size(length, "length");
  require_ends_to_fit(builder.size(count), first, stride, dtype);
  Wire result = builder.add(graph::Iota{count});
  if (stride.as_real() != 1) result = api::cast(result, computed) * api::cast(stride, computed);
  // Adding a start of zero turns the -0.0 of a negative step into 0.0.
  const bool may_be_signed = is_floating(dtype) && stride.as_real().value_or(-1) < 0;
  if (first.as_real() != 0 || may_be_signed)
    result = api::cast(result, computed) + api::cast(first, computed);
  return builder.tensor(api::cast(result, dtype));
}

}  // namespace frit::ops
