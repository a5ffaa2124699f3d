// The operators that give a running total or extreme.

#include "api/builder/numbers.h"
#include "api/builder/primitives.h"
#include "api/ops/reduction.h"
#include "frit/reductions.h"

namespace frit::ops {
namespace {

using api::Wire;
using graph::Op;

Tensor scan(std::string_view name, Op combiner, const Tensor& x, int64_t axis,
            const std::optional<Operand>& init) {
  api::Builder builder(x, name);
  const api::Reduction along(builder.take(x), {axis});
  const bool accumulates = combiner == Op::Add || combiner == Op::Mul;
  const DType dtype = accumulates && x.dtype() == DType::Bool ? DType::Int64 : x.dtype();
  // Every step rounds, so a long float32 total would drift.
  const DType computed =
      accumulates && dtype == DType::Float32 ? DType::Float64 : api::widened(dtype);
  const Op op = graph::combiner_for(combiner, computed);

  Wire result = builder.add(graph::Scan{op, along.axes()[0]}, {api::cast(along.input(), computed)});
  if (init) {
    const Wire given = builder.take_scalar(*init, "initial value");
    const std::string_view role = "the initial value";
    const api::Bound side = combiner == Op::Max ? api::Bound::Lower : api::Bound::Upper;
    if (accumulates) api::require_fit(given, dtype, role);
    const Wire first = accumulates ? given : api::bound_as(given, side, dtype, role);
    result = binary(op, api::cast(first, computed), result);
  }
  return along.give_full(result, dtype);
}

}  // namespace

Tensor cumsum(const Tensor& x, int64_t axis, const std::optional<Operand>& init) {
  return scan("cumsum", Op::Add, x, axis, init);
}

Tensor cumprod(const Tensor& x, int64_t axis, const std::optional<Operand>& init) {
  return scan("cumprod", Op::Mul, x, axis, init);
}

Tensor cummin(const Tensor& x, int64_t axis, const std::optional<Operand>& init) {
  return scan("cummin", Op::Min, x, axis, init);
}

Tensor cummax(const Tensor& x, int64_t axis, const std::optional<Operand>& init) {
  return scan("cummax", Op::Max, x, axis, init);
}

}  // namespace frit::ops
