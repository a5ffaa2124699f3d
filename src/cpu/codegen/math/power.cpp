#include "cpu/codegen/convert.h"
#include "cpu/codegen/math/coefficients.h"
#include "cpu/codegen/math/exponential.h"
#include "cpu/codegen/math/logarithm.h"
#include "cpu/codegen/math/math.h"

// |x|^y is e^(y ln|x|). That exponent can be in the hundreds, and its absolute error becomes the
// result's relative error, so the logarithm needs about ten more bits than the result has.

namespace frit::cpu::math {
namespace {

/// An unevaluated sum, with twice the digits of a float.
struct TwoWords {
  Value high;
  Value low;
};

TwoWords exact_product(const Value& a, const Operand& b) {
  const Value high = a * b;
  return {high, fma(a, b, -high)};
}

/// Exact if `larger` is zero, or no smaller in magnitude than `smaller`.
TwoWords exact_sum(const Value& larger, const Value& smaller) {
  const Value high = larger + smaller;
  return {high, smaller - (high - larger)};
}

/// ln(x) to about 64 bits, for a positive and finite float64.
TwoWords precise_log(const Value& x) {
  const auto [k, f] = factor(x);
  const std::span<const double> ln2 = kLn2.of(x);
  const std::span<const double> two_thirds = kTwoThirds.of(x);

  // ln(x) = k ln(2) + 2 s + 2/3 s^3 + s^5 P(s^2), where s = f / (2 + f).
  const Value reciprocal = 1 / (f + 2);
  const Value s = f * reciprocal;
  const Value twice_s = s + s;
  const Value s_low = fma(-s, f, f - twice_s) * reciprocal;
  const TwoWords square = exact_product(s, s);
  const TwoWords cube = exact_product(square.high, s);
  const TwoWords cubic = exact_product(cube.high, two_thirds[0]);
  const TwoWords whole = exact_product(k, ln2[0]);
  const TwoWords to_linear = exact_sum(whole.high, twice_s);
  const TwoWords to_cubic = exact_sum(to_linear.high, cubic.high);

  Value low = fma(k, ln2[1], whole.low) + to_linear.low + to_cubic.low + cubic.low;
  low = fma(fma(square.low, s, cube.low), two_thirds[0], low);
  // The series' slope is 2 + 2 s^2 + 2 s^4 + ...
  low = fma(s_low, fma(square.high, fma(square.high, 2, 2), 2), low);
  low = fma(cube.high, fma(square.high, polynomial(square.high, kPreciseLog), two_thirds[1]), low);
  return exact_sum(to_cubic.high, low);
}

/// a^y for a >= 0, but NaN where the exponent would be zero times infinity.
Value power_of_magnitude(const Value& a, const Value& y) {
  if (a.type.dtype == DType::Float32) {
    const Value logarithm = log(convert(a, DType::Float64));
    return convert(exp(logarithm * convert(y, DType::Float64)), DType::Float32);
  }
  const TwoWords logarithm = precise_log(a);
  const TwoWords exponent = exact_product(y, with_special_logarithms(a, logarithm.high));
  return exp_of_sum(exponent.high, fma(y, logarithm.low, exponent.low));
}

Value is_whole(const Value& x) { return intrinsic("trunc", {x}) == x; }

}  // namespace

/// Within 1 ULP in float32, and 1.5 in float64.
Value pow(const Value& x, const Value& y) {
  const Value a = abs(x);
  const Value unless_one = power_of_magnitude(a, y);
  const Value is_unit_base = a == 1;
  const Value magnitude = select(is_unit_base | (y == 0), 1, unless_one);

  const Value has_whole_exponent = is_whole(y);
  const Value is_odd = has_whole_exponent & ~is_whole(y * 0.5);
  const Value result = select(is_odd, copy_sign(magnitude, x), magnitude);
  const Value is_negative = x < 0;
  const Value has_no_roots = is_negative & (a < kInfinity);
  return select(has_no_roots & ~has_whole_exponent, kNan, result);
}

}  // namespace frit::cpu::math
