// Exponentials, and the functions that are built on one. Each writes its argument as n ln(2) + r,
// with n whole and r small. Then e^x = 2^n e^r: an exponent field times a short polynomial.

#include "cpu/codegen/control.h"
#include "cpu/codegen/math/coefficients.h"
#include "cpu/codegen/math/math.h"
#include "cpu/codegen/math/two_words.h"

namespace frit::cpu::math {
namespace {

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

/// Half of sinh(a) and of cosh(a), for a >= 0. Whole, 2^n would overflow just before they do.
struct Halves {
  Value sinh;
  Value cosh;
};

Halves hyperbolic_halves(const Value& a) {
  const DType dtype = a.type.dtype;
  const int quarter = format_of(a).exponent_bias - 2;
  const Value bounded = at_most(a, for_dtype(a, 89.5, 710.5));
  const Whole n = nearest_whole(bounded, kLog2E.of(a)[0], quarter);
  const Value r = reduce(bounded, n);
  const Value square = r * r;
  const Value sinh_r = fma(square * r, polynomial(square, kSinh), r);
  const Value cosh_r_less_one = square * polynomial(square, kCosh);

  // The addition formulas, with the halves for n ln(2), which are 2^(n - 2) -+ 2^(-n - 2).
  const Value rising = from_exponent_field(n.biased_bits, dtype);
  const Value falling = select(a < 40, from_exponent_field(2 * quarter - n.biased_bits, dtype), 0);
  const Value odd = rising - falling;
  const auto [even, even_low] = exact_sum(rising, falling);
  return {odd + fma(even, sinh_r, odd * cosh_r_less_one),
          even + fma(odd, sinh_r, fma(even, cosh_r_less_one, even_low))};
}

}  // namespace

Value exp_of_sum(const Value& high, const Value& low) {
  const Value x = clamp(high, -exp_limit(high), exp_limit(high));
  const Whole n = scale_exponent(x, kLog2E.of(x)[0]);
  const Value r_high = fma(n.real, -kLn2.of(x)[0], x);
  const Value r_low = fma(n.real, -kLn2.of(x)[1], select(x == high, low, 0));
  const Value r = r_high + r_low;
  const Value square = r * r;
  return scale(1 + (r_high + fma(square, polynomial(r, kExpm1), r_low)), n);
}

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

/// Within 2.5 ULP. Odd.
Value sinh(const Value& x) {
  const Value a = abs(x);
  // Halving would lose a subnormal's last bit.
  return select(a < 0x1p-60, x, copy_sign(2 * hyperbolic_halves(a).sinh, x));
}

/// Within 2 ULP. Even.
Value cosh(const Value& x) { return 2 * hyperbolic_halves(abs(x)).cosh; }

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

/// Within 5 ULP.
Value erfc(const Value& x) {
  const Value a = at_most(abs(x), for_dtype(x, 10.1, 27.3));
  const TwoWords square = exact_product(a, a);
  const Value gaussian = exp_of_sum(-square.high, -square.low);
  const Value t = a / (a + 3);
  const Value tail = fma(gaussian, t * polynomial(t - 0.5, kErfc), gaussian) / fma(a, 2, 1);
  return select(x < 0, 2 - tail, tail);
}

}  // namespace frit::cpu::math
