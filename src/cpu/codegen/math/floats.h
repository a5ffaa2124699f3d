#pragma once

#include <cmath>
#include <initializer_list>
#include <limits>
#include <span>

#include "cpu/codegen/operators.h"

// What the maths functions are built from.

namespace frit::cpu::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The layout of float32 or float64.
struct Format {
  /// The integer dtype of the same size.
  DType integer;
  int fraction_bits;
  int exponent_bias;
};

constexpr Format format_of(DType dtype) {
  return dtype == DType::Float32 ? Format{DType::Int32, 23, 127} : Format{DType::Int64, 52, 1023};
}
inline Format format_of(const Value& x) { return format_of(x.type.dtype); }

/// Whichever number suits the dtype of `x`.
inline double for_dtype(const Value& x, double float32, double float64) {
  return x.type.dtype == DType::Float32 ? float32 : float64;
}

/// A list of numbers for each dtype.
struct Table {
  std::initializer_list<double> float32;
  std::initializer_list<double> float64;

  std::span<const double> of(const Value& x) const {
    return x.type.dtype == DType::Float32 ? float32 : float64;
  }
};

inline Value bits_of(const Value& x) { return bitcast(x, format_of(x).integer); }

/// `a * b + c`, rounded once.
inline Value fma(const Value& a, const Operand& b, const Operand& c) {
  return intrinsic("fma", {a, b.like(a), c.like(a)});
}

/// 1 or 0, of the type of `model`.
inline Value one_where(const Value& condition, const Value& model) {
  return select(condition, 1, Operand(0).like(model));
}

inline Value square_root(const Value& x) { return intrinsic("sqrt", {x}); }

/// `table[0] + table[1] x + ...`
inline Value polynomial(const Value& x, const Table& table) {
  const std::span<const double> coefficients = table.of(x);
  Value sum = Operand(coefficients.back()).like(x);
  for (size_t power = coefficients.size() - 1; power-- > 0;) sum = fma(sum, x, coefficients[power]);
  return sum;
}

inline Value copy_sign(const Value& magnitude, const Value& sign) {
  // LLVM would narrow llvm.copysign's float64 sign to a float16 by a function that is not linked.
  const uint64_t top = Literal::of(-0.0, sign.type.dtype).bits;
  const Value rest = bits_of(magnitude) & (top - 1);
  return bitcast(rest | (bits_of(sign) & top), magnitude.type.dtype);
}

/// -x where the integer `bits` has its top bit set, else x.
inline Value flip_sign(const Value& x, const Value& bits) {
  const Value sign = bits & Literal::of(-0.0, x.type.dtype).bits;
  return bitcast(bits_of(x) ^ sign, x.type.dtype);
}

// These three pass NaN through. Each family of CPUs gets the form that is one instruction there.

inline Value at_least(const Value& x, double limit) {
  return x.writer->machine().is_x86 ? select(x < limit, limit, x)
                                    : intrinsic("maximum", {x, Operand(limit).like(x)});
}

inline Value at_most(const Value& x, double limit) {
  return x.writer->machine().is_x86 ? select(x > limit, limit, x)
                                    : intrinsic("minimum", {x, Operand(limit).like(x)});
}

inline Value clamp(const Value& x, double low, double high) {
  return at_most(at_least(x, low), high);
}

/// A whole number, both as a float and as bits, with no conversion between the two.
struct Whole {
  Value real;
  /// The number plus a chosen bias in the low 20 bits, and junk above them.
  Value biased_bits;
};

/// The whole number nearest to `x * factor`, which must lie within 2^22 (float64: 2^51) of zero.
inline Whole nearest_whole(const Value& x, double factor, int bias = 0) {
  // Floats near this one are 1 apart, so adding it rounds, and leaves the result in the low bits.
  const double shifter = std::ldexp(1.5, format_of(x).fraction_bits) + bias;
  const Value shifted = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {shifted - shifter, bits_of(shifted)};
}

/// The float with this exponent field, and a fraction of zero. Ignores the bits above the sign's.
inline Value from_exponent_field(const Value& field, DType dtype) {
  return bitcast(field << format_of(dtype).fraction_bits, dtype);
}

}  // namespace frit::cpu::math
