#include "cpu/codegen/math/floats.h"

#include <cmath>

namespace frit::cpu::math {

Value fma(const Value& a, const Operand& b, const Operand& c) {
  return intrinsic("fma", {a, b.like(a), c.like(a)});
}

Value polynomial(const Value& x, const Table& coefficients) {
  const std::span<const double> terms = coefficients.of(x);
  Value sum = Operand(terms.back()).like(x);
  for (size_t power = terms.size() - 1; power-- > 0;) sum = fma(sum, x, terms[power]);
  return sum;
}

Value copy_sign(const Value& magnitude, const Value& sign) {
  // LLVM would narrow llvm.copysign's float64 sign to a float16 by a function that is not linked.
  const uint64_t top = Literal::of(-0.0, sign.type.dtype).bits;
  const Value rest = bits_of(magnitude) & (top - 1);
  return bitcast(rest | (bits_of(sign) & top), magnitude.type.dtype);
}

Value flip_sign(const Value& x, const Value& bits) {
  const Value sign = bits & Literal::of(-0.0, x.type.dtype).bits;
  return bitcast(bits_of(x) ^ sign, x.type.dtype);
}

// Each family gets the form that is one instruction there.

Value at_least(const Value& x, double limit) {
  return x.writer->machine().is_x86 ? select(x < limit, limit, x)
                                    : intrinsic("maximum", {x, Operand(limit).like(x)});
}

Value at_most(const Value& x, double limit) {
  return x.writer->machine().is_x86 ? select(x > limit, limit, x)
                                    : intrinsic("minimum", {x, Operand(limit).like(x)});
}

Whole nearest_whole(const Value& x, double factor, int bias) {
  // Floats near this one are 1 apart, so adding it rounds, and leaves the result in the low bits.
  const double shifter = std::ldexp(1.5, format_of(x).fraction_bits) + bias;
  const Value shifted = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {shifted - shifter, bits_of(shifted)};
}

Value from_exponent_field(const Value& field, DType dtype) {
  return bitcast(field << format_of(dtype).fraction_bits, dtype);
}

}  // namespace frit::cpu::math
