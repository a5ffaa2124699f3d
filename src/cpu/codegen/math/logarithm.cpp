#include "cpu/codegen/math/logarithm.h"

#include <cmath>
#include <numbers>

#include "cpu/codegen/math/coefficients.h"
#include "cpu/codegen/math/math.h"

namespace frit::cpu::math {
namespace {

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

/// ln(1 + f) times a constant of two words, plus `extra`.
Value scaled_log(const Value& f, const Table& constant, const Operand& extra) {
  const std::span<const double> words = constant.of(f);
  const Value tail = log_tail(f, kNothing);
  return fma(f, words[0], fma(tail, words[0], fma(f, words[1], extra)));
}

}  // namespace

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

Value with_special_logarithms(const Value& x, const Value& logarithm) {
  const Value unless_zero = select(x < kInfinity, logarithm, x);
  const Value unless_negative = select(x == 0, -kInfinity, unless_zero);
  return select(x < 0, kNan, unless_negative);
}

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
Value log1p(const Value& x) {
  // What the sum loses to rounding comes back through the logarithm's slope.
  const Value sum = x + 1;
  const Value correction = (x - (sum - 1)) / sum;
  const Value result = with_special_logarithms(sum, natural_log(factor(sum), correction));
  return select(x == 0, x, result);
}

}  // namespace frit::cpu::math
