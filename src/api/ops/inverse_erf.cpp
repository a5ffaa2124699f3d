#include "api/ops/inverse_erf.h"

#include <array>
#include <numbers>
#include <span>

#include "api/builder/formulas.h"
#include "api/builder/primitives.h"

namespace frit::api::formulas {
namespace {

using std::numbers::pi;

constexpr double kHalfRootPi = 0.5 / std::numbers::inv_sqrtpi;

Wire abs(Wire x) { return unary(Op::Abs, x); }
Wire exp(Wire x) { return unary(Op::Exp, x); }
Wire log(Wire x) { return unary(Op::Log, x); }
Wire sqrt(Wire x) { return unary(Op::Sqrt, x); }

/// The highest power comes first.
Wire polynomial(Wire x, std::span<const double> coefficients) {
  Wire total = constant_like(x, coefficients.front());
  for (const double coefficient : coefficients.subspan(1)) total = total * x + coefficient;
  return total;
}

/// By the polynomials for `erfinv(x) / x` in Giles, "Approximating the erfinv function" (2011).
Wire erfinv_of_float32(Wire x) {
  static constexpr std::array kMiddle = {2.81022636e-08,  3.43273939e-07, -3.5233877e-06,
                                         -4.39150654e-06, 0.00021858087,  -0.00125372503,
                                         -0.00417768164,  0.246640727,    1.50140941};
  static constexpr std::array kTails = {-0.000200214257, 0.000100950558, 0.00134934322,
                                        -0.00367342844,  0.00573950773,  -0.0076224613,
                                        0.00943887047,   1.00167406,     2.83297682};
  const Wire w = -log((1 - x) * (1 + x));
  const Wire tails =
      where(equal(abs(x), 1), constant_like(x, kInfinity), polynomial(sqrt(w) - 3, kTails));
  return x * where(w < 5, polynomial(w - 2.5, kMiddle), tails);
}

/// Newton's method on `erf(y) = x`, from the first two terms of the series.
Wire near_zero(Wire x, int steps) {
  Wire y = kHalfRootPi * x * (1 + pi / 12 * x * x);
  for (int step = 0; step < steps; ++step) {
    y = y - (unary(Op::Erf, y) - x) * kHalfRootPi * exp(y * y);
  }
  return y;
}

/// Newton's method on `log(erfc(y)) = log(tail)`, which is nearly a parabola however small `tail`
/// is. The first guess is Winitzki's approximation, which is within 0.4%.
Wire from_tail(Wire tail, int steps) {
  constexpr double kWinitzki = 0.147;
  const Wire target = log(tail);
  const Wire spread = target + log(2 - tail);
  const Wire middle = 2 / (pi * kWinitzki) + spread / 2;
  Wire y = sqrt(sqrt(middle * middle - spread / kWinitzki) - middle);
  for (int step = 0; step < steps; ++step) {
    const Wire reached = log(unary(Op::Erfc, y));
    const Wire change = (reached - target) * kHalfRootPi * exp(y * y + reached);
    y = where(isfinite(change), y + change, y);
  }
  return where(equal(tail, 0), constant_like(y, kInfinity), y);
}

/// `erfinv(x)` of a float64, as `dtype`. `tail` is `1 - |x|`, with the digits that this difference
/// would lose.
Wire invert(Wire x, Wire tail, DType dtype) {
  // Each step doubles the correct digits, of which a guess has two.
  const int steps = dtype == DType::Float64 ? 3 : 2;
  const Wire far = sign(x) * from_tail(tail, steps);
  return cast(where(abs(x) < 0.5, near_zero(x, steps), far), dtype);
}

}  // namespace

Wire erfinv(Wire x) {
  return x.dtype() == DType::Float32 ? erfinv_of_float32(x) : invert(x, 1 - abs(x), x.dtype());
}

Wire erfcinv(Wire x) {
  const Wire wide = cast(x, DType::Float64);
  return invert(1 - wide, binary(Op::Min, wide, 2 - wide), x.dtype());
}

}  // namespace frit::api::formulas
