#pragma once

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
Value fma(const Value& a, const Operand& b, const Operand& c);
/// `coefficients[0] + coefficients[1] x + ...`
Value polynomial(const Value& x, const Table& coefficients);
Value copy_sign(const Value& magnitude, const Value& sign);
/// -x where the integer `bits` has its top bit set, else x.
Value flip_sign(const Value& x, const Value& bits);

// These three pass NaN through.
Value at_least(const Value& x, double limit);
Value at_most(const Value& x, double limit);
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
Whole nearest_whole(const Value& x, double factor, int bias = 0);

/// The float with this exponent field, and a fraction of zero. Ignores the bits above the sign's.
Value from_exponent_field(const Value& field, DType dtype);

}  // namespace frit::cpu::math
