#include "cpu/codegen/math/math.h"

#include <array>
#include <cmath>
#include <numbers>

#include "cpu/codegen/control.h"
#include "cpu/codegen/convert.h"
#include "cpu/codegen/math/coefficients.h"

namespace frit::cpu::math {
namespace {

// Exponentials write their argument as n ln(2) + r, with n whole and r small. Then e^x = 2^n e^r:
// an exponent field times a short polynomial.

/// Far past overflow and underflow, and yet 2^n is the product of two normal numbers.
double exp_limit(const Value& x) { return for_dtype(x, 170, 1400); }

/// The n for `scale`.
Whole scale_exponent(const Value& x, double factor) {
  return nearest_whole(x, factor, 2 * format_of(x).exponent_bias);
}

/// x 2^n, for x near 1, rounded once even if it overflows or is subnormal.
Value scale(const Value& x, const Whole& n) {
  Writer& writer = *x.writer;
  const DType dtype = x.type.dtype;
  if (const int lanes = 64 / size_of(dtype); writer.machine().has_avx512 && x.type.lanes >= lanes) {
    // llvm.ldexp is a call for each lane before LLVM 22, and wants n as an integer.
    const bool is_float32 = dtype == DType::Float32;
    const char* scalef =
        is_float32 ? "llvm.x86.avx512.mask.scalef.ps.512" : "llvm.x86.avx512.mask.scalef.pd.512";
    const Value all_lanes = writer.constant({is_float32 ? DType::Int16 : DType::Int8, 1}, -1);
    const Value current_rounding = writer.constant({DType::Int32, 1}, 4);
    return for_each_part({x, n.real}, lanes, [&](const Values& part) {
      return writer.call(part[0].type, scalef,
                         {part[0], part[1], part[0], all_lanes, current_rounding});
    });
  }
  const Value half = shift_right_unsigned(n.biased_bits, 1);
  const Value partly_scaled = x * from_exponent_field(half, dtype);
  return partly_scaled * from_exponent_field(n.biased_bits - half, dtype);
}

/// x - n ln(2). The first step is exact.
Value reduce(const Value& x, const Whole& n) {
  return fma(n.real, -kLn2.of(x)[1], fma(n.real, -kLn2.of(x)[0], x));
}

/// e^r - 1, for a reduced r.
Value reduced_expm1(const Value& r) {
  const Value square = r * r;
  return fma(square, polynomial(r, kExpm1), r);
}

/// e^(high + low), where `low` is no more than a few units in the last place of `high`. It is off
/// by under half a unit before its last rounding, so an exact result that a float holds is found.
Value exp_of_sum(const Value& high, const Value& low) {
  const Value x = clamp(high, -exp_limit(high), exp_limit(high));
  const Whole n = scale_exponent(x, kLog2E.of(x)[0]);
  const Value r_high = fma(n.real, -kLn2.of(x)[0], x);
  const Value r_low = fma(n.real, -kLn2.of(x)[1], select(x == high, low, 0));
  const Value r = r_high + r_low;
  const Value square = r * r;
  return scale(1 + (r_high + fma(square, polynomial(r, kExpm1), r_low)), n);
}

// Logarithms.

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

/// ln(1 + f) times a constant of two words, plus `extra`.
Value scaled_log(const Value& f, const Table& constant, const Operand& extra) {
  const std::span<const double> words = constant.of(f);
  const Value tail = log_tail(f, kNothing);
  return fma(f, words[0], fma(tail, words[0], fma(f, words[1], extra)));
}

// |x|^y is e^(y ln|x|). That exponent can be in the hundreds, and its absolute error becomes the
// result's relative error, so the logarithm needs about ten more bits than the result has.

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

// Sine and cosine.

/// sin(a + quadrants pi / 2), for a >= 0. Nearly all of it is the same for any `quadrants`,
/// so a kernel that takes the sine and the cosine of one angle does that work once.
Value shifted_sin(const Value& a, int quadrants) {
  const Whole n = nearest_whole(a, 2 * std::numbers::inv_pi);
  Value r = a;
  for (const double word : kHalfPi.of(a)) r = fma(n.real, -word, r);
  const Value square = r * r;
  const Value cube = square * r;
  const Value sin_r = fma(cube, polynomial(square, kSin), r);
  const Value cos_r = fma(square, polynomial(square, kCos), 1);

  // The four quadrants give sin(r), cos(r), -sin(r) and -cos(r).
  const Value quadrant = n.biased_bits + quadrants;
  const Value magnitude = select((quadrant & 1) != 0, cos_r, sin_r);
  return flip_sign(magnitude, quadrant << (8 * size_of(a.type.dtype) - 2));
}

/// Three words of pi / 2 reduce only so large an argument; the C library takes the rest.
Value unless_huge(const Value& x, const Value& result, std::string_view function) {
  return unless_rare(result, abs(x) > for_dtype(x, 0x1p20, 0x1p40),
                     [&] { return call_library(function, std::array{x}); });
}

}  // namespace

/// Within 1 ULP.
Value exp(const Value& x) {
  const Value bounded = clamp(x, -exp_limit(x), exp_limit(x));
  const Whole n = scale_exponent(bounded, kLog2E.of(x)[0]);
  const Value r = reduce(bounded, n);
  return scale(fma(fma(polynomial(r, kExpm1), r, 1), r, 1), n);
}

/// Within 1 ULP, and exact for whole numbers.
Value exp2(const Value& x) {
  const double limit = exp_limit(x) * kLog2E.of(x)[0];
  const Value bounded = clamp(x, -limit, limit);
  const Whole n = scale_exponent(bounded, 1);
  const Value r = bounded - n.real;
  return scale(fma(polynomial(r, kExp2), r, 1), n);
}

/// Within 2 ULP.
Value expm1(const Value& x) {
  const Value bounded = clamp(x, -40, for_dtype(x, 89, 710));
  // Half of 2^n (e^r - 1) + (2^n - 1), because 2^n overflows just before the result does.
  const Whole n = nearest_whole(bounded, kLog2E.of(x)[0], format_of(x).exponent_bias - 1);
  const Value half_power = from_exponent_field(n.biased_bits, x.type.dtype);
  const Value q = reduced_expm1(reduce(bounded, n));
  const Value result = 2 * fma(half_power, q, half_power - 0.5);
  // Halving would lose a subnormal's last bit, and adding would lose the sign of -0.
  return select(abs(x) < 0x1p-60, x, result);
}

/// Within 2.5 ULP in float32, and 3 in float64. Odd, and never beyond 1.
Value tanh(const Value& x) {
  // With a = n ln(2) / 2 + r and p = 2^n, tanh(a - r) = (p - 1) / (p + 1), and the addition formula
  // does the rest. One word of ln(2) is enough, because tanh flattens faster than n grows.
  const Value a = at_most(abs(x), 20);
  const Whole n = nearest_whole(a, 2 * kLog2E.of(x)[0], format_of(x).exponent_bias);
  const Value r = fma(n.real, -kLn2.of(x)[0] / 2, a);
  const Value square = r * r;
  const Value cube = square * r;
  const Value t = fma(cube, polynomial(square, kTanh), r);
  const Value p = from_exponent_field(n.biased_bits, x.type.dtype);
  const Value below = p - 1;
  const Value above = p + 1;
  const Value numerator = fma(t, above, below);
  return copy_sign(numerator / fma(t, below, above), x);
}

/// Within 2 ULP. Odd, and never beyond 1.
Value erf(const Value& x) {
  // erf = -expm1(ln(erfc)). That logarithm is smooth, and expm1 keeps small results accurate, so
  // one polynomial serves every x. As in tanh, one word of ln(2) is enough.
  const Value a = at_most(abs(x), for_dtype(x, 4, 6));
  const Value log_erfc = -fma(a, polynomial(a, kErf), a);
  const Whole n = nearest_whole(log_erfc, kLog2E.of(x)[0], format_of(x).exponent_bias);
  const Value q = reduced_expm1(fma(n.real, -kLn2.of(x)[0], log_erfc));
  const Value p = from_exponent_field(n.biased_bits, x.type.dtype);
  return copy_sign(fma(p, q, p - 1), x);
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

/// Within 2 ULP. Odd, and never beyond 1.
Value sin(const Value& x) {
  const Value of_magnitude = shifted_sin(abs(x), 0);
  return unless_huge(x, flip_sign(of_magnitude, bits_of(x)), "sin");
}

/// Within 2 ULP. Even, and never beyond 1.
Value cos(const Value& x) { return unless_huge(x, shifted_sin(abs(x), 1), "cos"); }

}  // namespace frit::cpu::math
