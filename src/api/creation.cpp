// The operators that make a tensor out of scalars.

#include <cmath>

#include "api/broadcasting.h"
#include "api/builder.h"
#include "api/primitives.h"
#include "frit/ops.h"
#include "support/fail.h"

namespace frit::ops {
namespace {

using api::Builder;
using api::Wire;

std::optional<double> as_real(Wire x) {
  const std::optional<Number> number = x.as_constant();
  if (!number) return std::nullopt;
  return std::visit([](auto value) { return static_cast<double>(value); }, *number);
}

Wire take_progression_term(Builder& builder, const Operand& operand, std::string_view role,
                           DType dtype) {
  const Wire term = builder.take_scalar(operand, role);
  if (is_floating(term.dtype()) && !is_floating(dtype)) {
    fail<Error::Kind::Type>("iota: the {} is {}, but the dtype is {}", role, term.dtype(), dtype);
  }
  if (const auto real = as_real(term); real && !std::isfinite(*real)) {
    fail("iota: the {} is {}, but must be finite", role, *real);
  }
  return term;
}

}  // namespace

Tensor full(const Fusion& fusion, const Sizes& shape, const Operand& value, DType dtype) {
  Builder builder(fusion, "full");
  const Wire fill = api::cast(builder.take_scalar(value, "fill value"), dtype);
  return builder.tensor(broadcast_to(fill, builder.take_sizes(shape, "extent")));
}

Tensor iota(const Fusion& fusion, const Operand& length, const Operand& start, const Operand& step,
            DType dtype) {
  Builder builder(fusion, "iota");
  if (dtype == DType::Bool) fail<Error::Kind::Type>("iota: cannot count in bool");
  const Wire first = take_progression_term(builder, start, "start", dtype);
  const Wire stride = take_progression_term(builder, step, "step", dtype);
  if (as_real(stride) == 0) fail("iota: the step is 0");

  const DType computed = is_floating(dtype) ? DType::Float64 : DType::Int64;
  Wire result = builder.add(graph::Iota{builder.take_size(length, "length")});
  if (as_real(stride) != 1) result = api::cast(result, computed) * api::cast(stride, computed);
  if (as_real(first) != 0) result = api::cast(result, computed) + api::cast(first, computed);
  return builder.tensor(api::cast(result, dtype));
}

}  // namespace frit::ops
