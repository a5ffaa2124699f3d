// Reductions (sums, extremes and statistics) and scans.

#include "frit/reductions.h"

#include "api/ops/reduction.h"
#include "api/ops/vocabulary.h"

namespace frit::ops {
namespace {

using api::Reduction;

/// Casts `x` to `dtype`, which the result has too.
Tensor reduce(std::string_view name, Op combiner, const Tensor& x, const Axes& axes, bool keep_axes,
              DType dtype) {
  Builder builder(x, name);
  const Reduction reduction(api::cast(builder.take(x), dtype), axes);
  const Wire elements = api::cast(reduction.input(), api::widened(dtype));
  return reduction.give_reduced(reduction.reduce(combiner, elements), dtype, keep_axes);
}

DType total_dtype(DType dtype) {
  return api::is_inexact(dtype) || dtype == DType::UInt64 ? dtype : DType::Int64;
}

/// That of a variance.
DType spread_dtype(const Tensor& x) { return api::real_dtype(part_dtype(x.dtype())); }

Tensor find_extreme(std::string_view name, Op combiner, const Tensor& x, const Axes& axes,
                    bool keep_axes) {
  Builder builder(x, name);
  const Reduction reduction(builder.take(x), axes);
  const Wire values = api::cast(reduction.input(), api::widened(x.dtype()));
  const Expr count = reduction.count();
  if (count == 0) {
    fail<Error::Kind::Index>("{}: the shape {} has no elements along the axes {}", name,
                             bracketed(values.shape()), bracketed(axes));
  }
  Wire is_winner = equal(values, reduction.spread(reduction.reduce(combiner, values)));
  if (is_floating(values.dtype())) is_winner = binary(Op::Or, is_winner, unequal(values, values));

  // A vector holds twice as many narrow indices.
  const bool is_short = count.is_constant() && count.constant_term() <= api::largest(DType::Int32);
  const Wire places =
      api::cast(builder.add(graph::Iota{count}), is_short ? DType::Int32 : DType::Int64);
  // Some element always wins, so the others may take the last place. With no elements there is no
  // such place, and slicing it out is what raises the error when the count is known only later.
  const Wire last = count.is_constant()
                        ? constant_like(places, count.constant_term() - 1)
                        : with_shape(builder.add(graph::Slice{0, count - 1, 1}, {places}), {});
  Shape shape(values.rank(), 1);
  for (const int axis : reduction.axes()) shape[axis] = values.node().shape[axis];
  const Wire candidates = api::where(is_winner, reduction.spread(with_shape(places, shape)), last);
  return reduction.give_reduced(reduction.reduce(Op::Min, candidates), DType::Int64, keep_axes);
}

Wire variance(const Reduction& reduction, const api::Moments& moments, double correction) {
  if (correction < 0) {
    fail("{}: the correction is {}, but cannot be negative", moments.mean.builder->name(),
         correction);
  }
  return moments.squared_deviations /
         binary(Op::Max, reduction.count_as(DType::Float64) - correction, 0);
}

Tensor scan(std::string_view name, Op combiner, const Tensor& x, int64_t axis,
            const std::optional<Operand>& init) {
  Builder builder(x, name);
  const api::Reduction along(builder.take(x), {axis});
  const bool accumulates = combiner == Op::Add || combiner == Op::Mul;
  const DType dtype = accumulates && x.dtype() == DType::Bool ? DType::Int64 : x.dtype();
  // Every step rounds, so a long float32 total would drift.
  DType computed = api::widened(dtype);
  if (accumulates && dtype == DType::Float32) computed = DType::Float64;
  if (accumulates && dtype == DType::Complex64) computed = DType::Complex128;
  const Op op = graph::combiner_for(combiner, computed);

  Wire result = builder.add(graph::Scan{op, along.axes()[0]}, {api::cast(along.input(), computed)});
  if (init) {
    const Wire given = builder.take_scalar(*init, "initial value");
    const std::string_view role = "the initial value";
    const api::Bound kind = combiner == Op::Max ? api::Bound::Lower : api::Bound::Upper;
    if (accumulates) api::require_fit(given, dtype, role);
    const Wire first = accumulates ? given : api::bound_as(given, kind, dtype, role);
    result = binary(op, api::cast(first, computed), result);
  }
  return along.give_full(result, dtype);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keep_axes, std::optional<DType> dtype) {
  return reduce("sum", Op::Add, x, axes, keep_axes, dtype.value_or(total_dtype(x.dtype())));
}

Tensor prod(const Tensor& x, const Axes& axes, bool keep_axes, std::optional<DType> dtype) {
  return reduce("prod", Op::Mul, x, axes, keep_axes, dtype.value_or(total_dtype(x.dtype())));
}

Tensor mean(const Tensor& x, const Axes& axes, bool keep_axes, std::optional<DType> dtype) {
  const DType result = dtype.value_or(api::inexact_dtype(x.dtype()));
  if (!api::is_inexact(result)) {
    fail<Error::Kind::Type>("mean: the dtype must be floating or complex, not {}", result);
  }
  Builder builder(x, "mean");
  const Reduction reduction(api::cast(builder.take(x), result), axes);
  const Wire elements = api::cast(reduction.input(), api::widened(result));
  return reduction.give_reduced(reduction.mean(elements), result, keep_axes);
}

Tensor max(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce("max", Op::Max, x, axes, keep_axes, x.dtype());
}

Tensor min(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce("min", Op::Min, x, axes, keep_axes, x.dtype());
}

Tensor any(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce("any", Op::Or, x, axes, keep_axes, DType::Bool);
}

Tensor all(const Tensor& x, const Axes& axes, bool keep_axes) {
  return reduce("all", Op::And, x, axes, keep_axes, DType::Bool);
}

Tensor argmax(const Tensor& x, const Axes& axes, bool keep_axes) {
  return find_extreme("argmax", Op::Max, x, axes, keep_axes);
}

Tensor argmin(const Tensor& x, const Axes& axes, bool keep_axes) {
  return find_extreme("argmin", Op::Min, x, axes, keep_axes);
}

Tensor var(const Tensor& x, const Axes& axes, double correction, bool keep_axes) {
  Builder builder(x, "var");
  const Reduction reduction(builder.take(x), axes);
  const Wire result = variance(reduction, moments_of(reduction), correction);
  return reduction.give_reduced(result, spread_dtype(x), keep_axes);
}

Tensor stddev(const Tensor& x, const Axes& axes, double correction, bool keep_axes) {
  Builder builder(x, "std");
  const Reduction reduction(builder.take(x), axes);
  const Wire result = unary(Op::Sqrt, variance(reduction, moments_of(reduction), correction));
  return reduction.give_reduced(result, spread_dtype(x), keep_axes);
}

VarMean var_mean(const Tensor& x, const Axes& axes, double correction, bool keep_axes) {
  Builder builder(x, "var_mean");
  const Reduction reduction(builder.take(x), axes);
  const api::Moments moments = moments_of(reduction);
  return {
      reduction.give_reduced(variance(reduction, moments, correction), spread_dtype(x), keep_axes),
      reduction.give_reduced(moments.mean, api::inexact_dtype(x.dtype()), keep_axes)};
}

Welford welford(const Tensor& x, const Axes& axes) {
  Builder builder(x, "welford");
  const Reduction reduction(builder.take(x), axes);
  const api::Moments moments = moments_of(reduction);
  const Wire count = broadcast_to(reduction.count_as(DType::Int64), reduction.reduced_shape());
  return {reduction.give_reduced(moments.mean, api::inexact_dtype(x.dtype()), false),
          reduction.give_reduced(moments.squared_deviations, spread_dtype(x), false),
          reduction.give_reduced(count, DType::Int64, false)};
}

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
