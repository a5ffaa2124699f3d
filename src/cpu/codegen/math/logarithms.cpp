// Logarithms, and the functions that are built on one.

#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "cpu/codegen/control.h"
#include "cpu/codegen/convert.h"
#include "cpu/codegen/math/coefficients.h"
#include "cpu/codegen/math/math.h"
#include "cpu/codegen/math/two_words.h"

namespace frit::cpu::math {
namespace {

/// A positive, finite number as 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
struct Factors {
  Value k;
  Value f;
};

Factors factor(const Value& x) {
  const DType dtype = x.type.dtype;
  const auto [integer, fraction_bits, bias] = format_of(x);
  const auto bits_of_number = [&](double number) { return Literal::of(number, dtype).bits; };
  // 2^fraction_bits lifts subnormals to normal, and has 1 as the worth of its last place.
  const double lift = std::ldexp(1.0, fraction_bits);

  const Value is_subnormal = x < std::ldexp(1.0, 1 - bias);
  const Value normal = select(is_subnormal, x * lift, x);
  // The offset makes a significand of sqrt(2) or more carry into the exponent.
  const uint64_t lowest_significand = bits_of_number(std::numbers::sqrt2 / 2);
  const Value bits = bits_of(normal) + (bits_of_number(1) - lowest_significand);
  const Value significand = (bits & ((uint64_t{1} << fraction_bits) - 1)) + lowest_significand;

  // AVX2 cannot convert int64, so the exponent field becomes a float as the low bits of `lift`.
  const Value field = shift_right_unsigned(bits, fraction_bits) | bits_of_number(lift);
  const Value k = bitcast(field, dtype) - (lift + bias);
  return {select(is_subnormal, k - fraction_bits, k), bitcast(significand, dtype) - 1};
}

/// `logarithm` where x is positive and finite; elsewhere, what every logarithm of x is.
Value with_special_logarithms(const Value& x, const Value& logarithm) {
  const Value unless_zero = select(x < kInfinity, logarithm, x);
  const Value unless_negative = select(x == 0, -kInfinity, unless_zero);
  return select(x < 0, kNan, unless_negative);
}

/// Adding -0 changes no number; adding 0 would change -0.
constexpr double kNothing = -0.0;

/// ln(1 + f) - f, plus `extra`. Leaving out f, which is exact, keeps the rounding errors small.
Value log_tail(const Value& f, const Operand& extra) {
  // 1 + f = (1 + s) / (1 - s), whose logarithm is odd in s, and 2 s = f - s f.
  const Value s = f / (f + 2);
  const Value square = s * s;
  const Value series = polynomial(square, kLog);
  return fma(s, fma(square, series, -f), extra);
}

/// k ln(2) + ln(1 + f) + `extra`
Value natural_log(const Factors& x, const Operand& extra) {
  const std::span<const double> ln2 = kLn2.of(x.f);
  return fma(x.k, ln2[0], x.f + log_tail(x.f, fma(x.k, ln2[1], extra)));
}

/// ln(1 + x) + `doublings` ln(2)
Value log_of_one_plus(const Value& x, const std::optional<Value>& doublings = {}) {
  // What the sum loses to rounding comes back through the logarithm's slope.
  const Value sum = x + 1;
  const Value correction = (x - (sum - 1)) / sum;
  Factors factors = factor(sum);
  if (doublings) factors.k = factors.k + *doublings;
  return with_special_logarithms(sum, natural_log(factors, correction));
}

/// ln(1 + `excess`), which tends to ln(2 a). That takes over before the square of `a` overflows.
Value log_of_about_twice(const Value& a, const Value& excess) {
  const Value is_large = a > 0x1p60;
  return log_of_one_plus(select(is_large, a, excess), one_where(is_large, a));
}

/// ln(1 + f) times a constant of two words, plus `extra`.
Value scaled_log(const Value& f, const Table& constant, const Operand& extra) {
  const std::span<const double> words = constant.of(f);
  const Value tail = log_tail(f, kNothing);
  return fma(f, words[0], fma(tail, words[0], fma(f, words[1], extra)));
}

// |x|^y is e^(y ln|x|). That exponent can be in the hundreds, and its absolute error becomes the
// result's relative error, so the logarithm needs about ten more bits than the result has.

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

Value lgamma_of_positive(const Value& x, const Value& log_x) {
  const Value is_large = x >= 4;
  // lgamma(x) = lgamma(x + 1) - ln(x) brings a small x into the polynomial's range.
  const Value is_small = x < 0.5;
  const Value from_one = select(is_small, x, x - 1);
  const Value numerator = select(is_large, 1, from_one - 0.5);
  const Value t = numerator / select(is_large, x, from_one + 2.5);

  const Value roots = fma(from_one, from_one, -from_one);
  const Value ratio = polynomial(t, kLgamma);
  const Value near = fma(roots, ratio, select(is_small, -log_x, 0));
  const double constant = (std::log(2 * std::numbers::pi) - 1) / 2;
  const Value series = fma(t, polynomial(t * t, kStirling), constant);
  return select(is_large, fma(x - 0.5, log_x - 1, series), near);
}

Value is_whole(const Value& x) { return intrinsic("trunc", {x}) == x; }

}  // namespace

/// Within 1 ULP.
Value log(const Value& x) { return with_special_logarithms(x, natural_log(factor(x), kNothing)); }

/// Within 1.5 ULP, and exact for powers of two.
Value log2(const Value& x) {
  const auto [k, f] = factor(x);
  return with_special_logarithms(x, k + scaled_log(f, kLog2E, kNothing));
}

/// Within 2 ULP.
Value log10(const Value& x) {
  const auto [k, f] = factor(x);
  const std::span<const double> log10_of_2 = kLog10Of2.of(x);
  const Value rest = scaled_log(f, kLog10E, k * log10_of_2[1]);
  return with_special_logarithms(x, fma(k, log10_of_2[0], rest));
}

/// Within 1 ULP.
Value log1p(const Value& x) { return select(x == 0, x, log_of_one_plus(x)); }

/// Within 2 ULP. Odd.
Value asinh(const Value& x) {
  const Value a = abs(x);
  return copy_sign(log_of_about_twice(a, fma(a, a / (1 + square_root(fma(a, a, 1))), a)), x);
}

/// Within 2.5 ULP.
Value acosh(const Value& x) {
  const Value above = x - 1;
  const Value result = log_of_about_twice(x, above + square_root(fma(above, above, 2 * above)));
  return select(x < 1, kNan, result);
}

/// Within 2.5 ULP. Odd.
Value atanh(const Value& x) {
  const Value a = abs(x);
  return copy_sign(0.5 * log_of_one_plus(2 * a / (1 - a)), x);
}

/// Within 8 ULP.
Value lgamma(const Value& x) {
  const Value a = abs(x);
  const Value log_a = log(a);
  const Value of_magnitude = lgamma_of_positive(a, log_a);
  // Near the largest float, a rounding error would decide whether the result overflows.
  const Value is_huge = x > for_dtype(x, 4e36, 2.5e305);
  return unless_rare(of_magnitude, (x < 0) | is_huge, [&] {
    // The reflection formula: gamma(-a) gamma(a) a sin(pi a) = -pi.
    const Value r = abs(a - intrinsic("roundeven", {a}));
    const Value square = r * r;
    const Value log_sine = log(fma(square * r, polynomial(square, kSinPi), r));
    const Value result = (-log_sine - of_magnitude) - log_a;
    // Beside its zeros, that difference cancels too many digits.
    const Value is_accurate = abs(result) > at_least(0.5 * abs(log_sine), 0.75);
    return unless_rare(result, ((x < 0) & ~is_accurate) | is_huge, [&] {
      return convert(call_library("lgamma", std::array{convert(x, DType::Float64)}), x.type.dtype);
    });
  });
}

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
