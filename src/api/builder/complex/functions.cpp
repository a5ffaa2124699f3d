// The elementary functions of z = x + iy. The square root and the inverse functions follow Kahan,
// "Branch Cuts for Complex Elementary Functions" (1987).

#include <numbers>

#include "api/builder/complex/complex.h"
#include "api/builder/formulas.h"
#include "api/builder/primitives.h"
#include "support/literal.h"

namespace frit::api::complex {
namespace {

using formulas::copysign;
using formulas::isfinite;
using formulas::isinf;
using formulas::kInfinity;
using std::numbers::ln2;

constexpr double kHalfPi = std::numbers::pi / 2;
/// Beyond this, exp(-x) is lost beside exp(x), which is then taken as the square of exp(x / 2).
constexpr double kLargeExponent = 40;
/// Beyond this, 1 is lost beside z * z.
constexpr double kLargeModulus = 0x1p30;

Wire abs(Wire x) { return unary(Op::Abs, x); }
Wire choose(Wire condition, double a, Wire b) { return where(condition, constant_like(b, a), b); }
Complex choose(Wire condition, Complex a, Complex b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

/// i times the conjugate. It turns each circular function into its hyperbolic one, and back.
Complex swapped(Complex z) { return {z.im, z.re}; }

/// `a * b`, but zero times an infinity or a NaN is zero.
Wire times(Wire a, Wire b) {
  const Wire zero = constant_like(a, 0);
  const Wire signed_zero = where(unequal(formulas::signbit(a), formulas::signbit(b)), -zero, zero);
  return where(equal(a, 0) | equal(b, 0), signed_zero, a * b);
}

Wire has_large_part(Complex z) { return (abs(z.re) > kLargeModulus) | (abs(z.im) > kLargeModulus); }

/// The square of the modulus of `scale * z`. The scale is a power of 4 that keeps it in range.
struct ScaledNorm {
  explicit ScaledNorm(Complex z) : scale(scale_for(z)), norm(norm_of(z)) {}

  Wire scale;
  Wire norm;

 private:
  static Wire scale_for(Complex z) {
    const double bound = z.re.dtype() == DType::Float32 ? 0x1p50 : 0x1p400;
    const Wire larger = binary(Op::Max, abs(z.re), abs(z.im));
    return choose(larger > bound, 1 / (bound * bound),
                  choose(larger < 1 / bound, bound * bound, constant_like(larger, 1)));
  }

  Wire norm_of(Complex z) const {
    const Wire x = z.re * scale;
    const Wire y = z.im * scale;
    return choose(isinf(z.re) | isinf(z.im), kInfinity, x * x + y * y);
  }
};

Wire log_of_modulus(Complex z) {
  const ScaledNorm scaled(z);
  const Wire larger = binary(Op::Max, abs(z.re), abs(z.im));
  const Wire smaller = binary(Op::Min, abs(z.re), abs(z.im));
  const Wire is_near_one = (larger > 0.5) & (larger < 2);
  return where(is_near_one, 0.5 * unary(Op::Log1p, (larger - 1) * (larger + 1) + smaller * smaller),
               0.5 * unary(Op::Log, scaled.norm) - unary(Op::Log, scaled.scale));
}

Complex log(Complex z) { return {log_of_modulus(z), binary(Op::Atan2, z.im, z.re)}; }

Complex scaled(Complex z, double factor) { return {z.re * factor, z.im * factor}; }

Complex log1p(Complex z) {
  const auto [x, y] = z;
  const Complex plain = log({x + 1, y});
  const Wire is_small = (abs(x) < 0.5) & (abs(y) < 0.5);
  return {where(is_small, 0.5 * unary(Op::Log1p, x * (2 + x) + y * y), plain.re), plain.im};
}

/// `exponential(x) * (cos y + i sin y)`
Complex from_polar(Op exponential, Wire x, Wire y) {
  const Wire is_large = x > kLargeExponent;
  const Wire first = unary(exponential, where(is_large, x * 0.5, x));
  const Wire second = where(is_large, first, constant_like(first, 1));
  const Wire re = times(first, unary(Op::Cos, y)) * second;
  return {choose(equal(x, kInfinity) & !isfinite(y), kInfinity, re),
          times(times(first, unary(Op::Sin, y)), second)};
}

Complex exp(Complex z) { return from_polar(Op::Exp, z.re, z.im); }

Complex expm1(Complex z) {
  const auto [x, y] = z;
  const Complex plain = exp(z);
  const Wire sine = unary(Op::Sin, y * 0.5);
  const Wire near_zero = unary(Op::Expm1, x) * unary(Op::Cos, y) - 2 * sine * sine;
  return {where(abs(x) < 1, near_zero, plain.re - 1), plain.im};
}

Complex sqrt(Complex z) {
  const auto [x, y] = z;
  const ScaledNorm scaled(z);
  const Wire sum = abs(x) * scaled.scale + unary(Op::Sqrt, scaled.norm);
  const Wire larger = unary(Op::Sqrt, sum * 0.5) / unary(Op::Sqrt, scaled.scale);
  const Wire smaller = choose(equal(larger, 0), 0, abs(y) / (2 * larger));
  const Wire is_left = x < 0;
  return {choose(isinf(y), kInfinity, where(is_left, smaller, larger)),
          where(isinf(y), y, copysign(where(is_left, larger, smaller), y))};
}

/// `(a cos y, b sin y)`, where `a` and `b` are sinh x and cosh x, in that order if `is_sinh`.
Complex hyperbolic(Complex z, bool is_sinh) {
  const auto [x, y] = z;
  const Wire is_large = abs(x) > kLargeExponent;
  const Wire root = unary(Op::Exp, abs(x) * 0.5);
  const Wire sinh = where(is_large, copysign(root * 0.5, x), unary(Op::Sinh, x));
  const Wire cosh = where(is_large, root * 0.5, unary(Op::Cosh, x));
  const Wire rest = where(is_large, root, constant_like(root, 1));
  const Wire re = times(is_sinh ? sinh : cosh, unary(Op::Cos, y)) * rest;
  return {choose(isinf(x) & !isfinite(y), kInfinity, re),
          times(times(is_sinh ? cosh : sinh, unary(Op::Sin, y)), rest)};
}

Complex tanh(Complex z) {
  const auto [x, y] = z;
  const Wire sinh = unary(Op::Sinh, x);
  const Wire cosine = unary(Op::Cos, y);
  const Wire across = unary(Op::Sin, y) * cosine;
  const Wire divisor = sinh * sinh + cosine * cosine;
  const Complex result =
      choose(abs(x) > kLargeExponent,
             {copysign(constant_like(x, 1), x), times(4 * across, unary(Op::Exp, -2 * abs(x)))},
             {sinh * unary(Op::Cosh, x) / divisor, across / divisor});
  return {where(equal(x, 0), x, result.re), where(equal(y, 0), y, result.im)};
}

/// The square roots of 1 - z and of 1 + z, and the imaginary part of asin(z).
struct ArcParts {
  explicit ArcParts(Complex z)
      : below(sqrt({1 - z.re, -z.im})),
        above(sqrt({1 + z.re, z.im})),
        is_large(has_large_part(z)),
        height(where(is_large, copysign(log_of_modulus(z) + ln2, z.im),
                     unary(Op::Asinh, below.re * above.im - below.im * above.re))) {}

  Complex below;
  Complex above;
  Wire is_large;
  Wire height;
};

Complex asin(Complex z) {
  const ArcParts arc(z);
  const Wire cosine =
      where(arc.is_large, abs(z.im), arc.below.re * arc.above.re - arc.below.im * arc.above.im);
  return {where(equal(z.re, 0), z.re, binary(Op::Atan2, z.re, cosine)), arc.height};
}

Complex acos(Complex z) {
  const ArcParts arc(z);
  const Wire angle = where(arc.is_large, binary(Op::Atan2, abs(z.im), z.re),
                           2 * binary(Op::Atan2, arc.below.re, arc.above.re));
  return {choose(equal(z.re, 0), kHalfPi, angle), -arc.height};
}

Complex acosh(Complex z) {
  const Complex angle = acos(z);
  return {abs(angle.im), copysign(angle.re, z.im)};
}

Complex atanh(Complex z) {
  const Wire x = abs(z.re);
  const Wire y = z.im;
  const Wire is_near_pole = equal(x, 1) & (abs(y) < 1 / kLargeModulus);
  const Complex near = {where(is_near_pole, 0.5 * (ln2 - unary(Op::Log, abs(y))),
                              0.25 * unary(Op::Log1p, 4 * x / ((1 - x) * (1 - x) + y * y))),
                        0.5 * binary(Op::Atan2, 2 * y, (1 - x) * (1 + x) - y * y)};
  const ScaledNorm scaled(z);
  // For a large z, atanh(z) is 1 / z +- i pi / 2.
  const auto over_norm = [&](Wire part) {
    return choose(isinf(scaled.norm), 0, part * scaled.scale / scaled.norm * scaled.scale);
  };
  const Complex far = {over_norm(x),
                       where(unequal(y, y), y, copysign(kHalfPi - over_norm(abs(y)), y))};
  const Complex result = choose(has_large_part(z), far, near);
  return {copysign(where(equal(x, 0), x, result.re), z.re), result.im};
}

}  // namespace

Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Complex operator/(Complex a, Complex b) {
  // The sums below may be twice as large as a part.
  const auto room_for = [](Complex z) {
    const Wire larger = binary(Op::Max, abs(z.re), abs(z.im));
    return choose(larger > largest_finite(larger.dtype()) / 2, 0.5, constant_like(larger, 1));
  };
  const Wire above = room_for(a);
  const Wire below = room_for(b);
  const Wire is_steep = abs(b.im) > abs(b.re);
  const Complex top = choose(is_steep, {a.im * above, -a.re * above}, {a.re * above, a.im * above});
  const Wire along = where(is_steep, b.im, b.re) * below;
  const Wire across = where(is_steep, -b.re, b.im) * below;
  const Wire is_zero = equal(along, 0) & equal(across, 0);
  const Wire ratio = across / along;
  const Wire divisor = choose(is_zero, 0, (along + across * ratio));
  const Wire scale = below / above;
  const Complex sum = choose(is_zero, a, {top.re + top.im * ratio, top.im - top.re * ratio});
  return {sum.re / divisor * scale, sum.im / divisor * scale};
}

Wire abs(Complex z) {
  const ScaledNorm scaled(z);
  return unary(Op::Sqrt, scaled.norm) / scaled.scale;
}

Complex pow(Complex base, Complex exponent) {
  const Complex power = exp(exponent * log(base));
  const Wire is_one = equal(exponent.re, 0) & equal(exponent.im, 0);
  const Wire is_zero = equal(base.re, 0) & equal(base.im, 0) & (exponent.re > 0);
  return {choose(is_one, 1, choose(is_zero, 0, power.re)), choose(is_one | is_zero, 0, power.im)};
}

Complex sigmoid(Complex z) {
  const Wire is_left = z.re < 0;
  const Complex small = exp(choose(is_left, z, {-z.re, -z.im}));
  const Complex one = {constant_like(z.re, 1), constant_like(z.re, 0)};
  return choose(is_left, small, one) / Complex{1 + small.re, small.im};
}

std::optional<Complex> apply_function(Op op, Complex z) {
  switch (op) {
    case Op::Sqrt: return sqrt(z);
    case Op::Exp: return exp(z);
    case Op::Exp2: return from_polar(Op::Exp2, z.re, z.im * ln2);
    case Op::Expm1: return expm1(z);
    case Op::Log: return log(z);
    case Op::Log2: return scaled(log(z), std::numbers::log2e);
    case Op::Log10: return scaled(log(z), std::numbers::log10e);
    case Op::Log1p: return log1p(z);
    case Op::Sinh: return hyperbolic(z, true);
    case Op::Cosh: return hyperbolic(z, false);
    case Op::Tanh: return tanh(z);
    case Op::Sin: return swapped(hyperbolic(swapped(z), true));
    case Op::Cos: return hyperbolic({-z.im, z.re}, false);
    case Op::Tan: return swapped(tanh(swapped(z)));
    case Op::Asin: return asin(z);
    case Op::Acos: return acos(z);
    case Op::Atan: return swapped(atanh(swapped(z)));
    case Op::Asinh: return swapped(asin(swapped(z)));
    case Op::Acosh: return acosh(z);
    case Op::Atanh: return atanh(z);
    default: return std::nullopt;
  }
}

}  // namespace frit::api::complex
