#include "api/builder/formulas.h"

#include <numbers>
#include <optional>

#include "api/builder/broadcasting.h"
#include "api/builder/complex/complex.h"
#include "api/builder/numbers.h"
#include "api/builder/primitives.h"
#include "api/builder/promotion.h"
#include "support/fail.h"

namespace frit::api::formulas {
namespace {

/// `answer` for every element of `x`.
Wire always(bool answer, Wire x) {
  return broadcast_to(x.builder->constant(answer, DType::Bool), x.shape());
}

/// Whether a division that rounded towards zero, and left `rest`, rounded up.
Wire rounded_up(Wire rest, Wire divisor) {
  return unequal(rest, 0) & unequal(rest < 0, divisor < 0);
}

/// Lets `result`, which is `function(a, b)`, be part of a shape if `a` and `b` can.
Wire with_expression(Wire result, sym::Expr (*function)(const sym::Expr&, const sym::Expr&), Wire a,
                     Wire b) {
  Integers& integers = result.builder->definition().integers;
  const std::optional<sym::Expr> left = integers.expression(a.value);
  const std::optional<sym::Expr> right = integers.expression(b.value);
  if (left && right) integers.define(result.value, [&] { return function(*left, *right); });
  return result;
}

/// `floor(a / b)` would be one too high where the quotient rounds up to a whole number, as 1 / 0.1
/// does. Taking the exact remainder out first leaves a quotient that is all but whole.
Wire floor_divide_floats(Wire a, Wire b) {
  const Wire rest = a % b;
  const Wire nearly_whole = (a - rest) / b - cast(rounded_up(rest, b), a.dtype());
  const Wire below = unary(Op::Floor, nearly_whole);
  const Wire whole = where(nearly_whole - below > 0.5, below + 1, below);
  const Wire quotient = a / b;
  const Wire signed_zero = quotient * 0;
  return where(equal(b, 0), quotient, where(equal(nearly_whole, 0), signed_zero, whole));
}

/// `x`, which is of `dtype` or was widened from it, clamped to `bound`.
Wire bounded(Wire x, DType dtype, Bound kind, Wire bound) {
  const bool is_lower = kind == Bound::Lower;
  const Wire limit = bound_as(bound, kind, dtype, is_lower ? "the lower bound" : "the upper bound");
  const DType computed = arithmetic_dtype(dtype);
  return binary(is_lower ? Op::Max : Op::Min, cast(x, computed), cast(limit, computed));
}

}  // namespace

Wire pow(Wire base, Wire exponent) {
  if (const std::optional<double> power = exponent.as_real()) {
    if (power == 0) return broadcast_to(constant_like(base, 1), base.shape());
    if (power == 1) return base;
    if (power == 2) return base * base;
    if (power == 3) return base * base * base;
    if (is_inexact(base.dtype())) {
      if (power == 0.5) return unary(Op::Sqrt, base);
      if (power == -0.5) return rsqrt(base);
      if (power == -1) return 1 / base;
      if (power == -2) return 1 / (base * base);
    }
  }
  return binary(Op::Pow, base, exponent);
}

Wire floor_divide(Wire a, Wire b) {
  if (is_floating(a.dtype())) return floor_divide_floats(a, b);
  const Wire quotient = a / b;
  const Wire excess = cast(rounded_up(a - quotient * b, b), a.dtype());
  return with_expression(quotient - excess, sym::floor_div, a, b);
}

Wire remainder(Wire a, Wire b) {
  const Wire rest = a % b;
  return with_expression(where(rounded_up(rest, b), rest + b, rest), sym::mod, a, b);
}

Wire clamp_min(Wire x, Wire low) { return bounded(x, x.dtype(), Bound::Lower, low); }

Wire clamp_max(Wire x, Wire high) { return bounded(x, x.dtype(), Bound::Upper, high); }

Wire clamp(Wire x, Wire low, Wire high) {
  return bounded(clamp_min(x, low), x.dtype(), Bound::Upper, high);
}

Wire threshold(Wire x, Wire limit, Wire value) {
  const bool needs_fractions = is_floating(limit.dtype()) && !is_floating(x.dtype());
  const Wire is_low = compare(Op::Le, x, limit, needs_fractions ? DType::Float64 : x.dtype());
  return where(is_low, checked_cast(value, x.dtype(), "the value"), x);
}

Wire lerp(Wire start, Wire end, Wire weight) {
  // Stepping from the nearer end makes the weights 0 and 1 exact.
  const Wire is_near_start = unary(Op::Abs, weight) < 0.5;
  const Wire step = where(is_near_start, weight, weight - 1) * (end - start);
  return where(is_near_start, start, end) + step;
}

Wire rsqrt(Wire x) { return 1 / unary(Op::Sqrt, x); }

Wire sign(Wire x) {
  if (!is_complex(x.dtype())) return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
  const auto [re, im] = parts_of(x);
  const Wire modulus = unary(Op::Abs, x);
  return where(equal(modulus, 0), constant_like(x, 0), joined({re / modulus, im / modulus}));
}

Wire copysign(Wire magnitude, Wire sign) {
  const Wire positive = unary(Op::Abs, magnitude);
  return where(signbit(sign), -positive, positive);
}

Wire frac(Wire x) { return x - (is_inexact(x.dtype()) ? unary(Op::Trunc, x) : x); }

Wire logical_right_shift(Wire x, Wire count) {
  if (!is_signed_integer(x.dtype())) return x >> count;
  // Once the first step has cleared the sign bit, the arithmetic shift brings in zeros.
  const Wire halved = (x >> 1) & constant_like(x, largest(x.dtype()));
  return where(equal(count, 0), x, halved >> (count - 1));
}

Wire sigmoid(Wire x) {
  return is_complex(x.dtype()) ? joined(complex::sigmoid(parts_of(x)))
                               : 1 / (1 + unary(Op::Exp, -x));
}

Wire silu(Wire x) { return x / (1 + unary(Op::Exp, -x)); }

Wire gelu_tanh(Wire x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper, and does not cancel for negative u.
  constexpr double kLinear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  return x / (1 + unary(Op::Exp, x * (kLinear + kCubic * (x * x))));
}

Wire gelu(Wire x) { return x * 0.5 * (1 + unary(Op::Erf, x * (std::numbers::sqrt2 / 2))); }

Wire isinf(Wire x) {
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return is_floating(x.dtype()) ? equal(unary(Op::Abs, x), kInfinity) : always(false, x);
}

Wire isposinf(Wire x) { return is_inexact(x.dtype()) ? x >= kInfinity : always(false, x); }

Wire isneginf(Wire x) { return is_inexact(x.dtype()) ? x <= -kInfinity : always(false, x); }

Wire isfinite(Wire x) {
  if (is_complex(x.dtype())) return isfinite(real(x)) & isfinite(imag(x));
  return is_floating(x.dtype()) ? unary(Op::Abs, x) < kInfinity : always(true, x);
}

Wire isreal(Wire x) { return is_complex(x.dtype()) ? equal(imag(x), 0) : always(true, x); }

Wire real(Wire x) { return is_complex(x.dtype()) ? parts_of(x).re : x; }

Wire imag(Wire x) {
  if (is_complex(x.dtype())) return parts_of(x).im;
  fail<Error::Kind::Type>("{}: the operand is {}, which has no imaginary part", x.builder->name(),
                          x.dtype());
}

Wire conj(Wire x) { return is_complex(x.dtype()) ? joined({real(x), -imag(x)}) : x; }

Wire angle(Wire x) {
  if (is_complex(x.dtype())) return binary(Op::Atan2, imag(x), real(x));
  return where(unequal(x, x), x, cast(x < 0, x.dtype()) * std::numbers::pi);
}

Wire from_parts(Wire re, Wire im) {
  const DType dtype = part_dtype(re.dtype());
  return joined({cast(re, dtype), cast(im, dtype)});
}

Wire signbit(Wire x) {
  if (!is_floating(x.dtype())) return x < 0;
  return bitcast(x, x.dtype() == DType::Float64 ? DType::Int64 : DType::Int32) < 0;
}

}  // namespace frit::api::formulas
