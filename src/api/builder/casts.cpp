// Conversions between dtypes. Those that the graph lacks are composed here, for every back end.

#include <cmath>

#include "api/builder/complex/complex.h"
#include "api/builder/primitives.h"
#include "support/fail.h"
#include "support/float8.h"

namespace frit::api {
namespace {

constexpr int kFloat16FractionBits = 10;
constexpr int kFloat16Bias = 15;
constexpr int kFloat32FractionBits = 23;
constexpr int kFloat32Bias = 127;

/// Its bits move into those of a float16, whose subnormals then line up with its own.
Wire widen_float8(Wire x) {
  const Float8Format format = Float8Format::of(x.dtype());
  const int shift = kFloat16FractionBits - format.fraction_bits;
  const Wire moved = binary(Op::ShiftLeft, cast(bitcast(x, DType::Int8), DType::Int16), shift);
  if (format.has_infinity) return cast(bitcast(moved, DType::Float16), DType::Float32);
  // The sign has spread to the exponent's spare bit. Only a NaN's code carries into that bit.
  constexpr int kSpareBit = 1 << 14;
  const Wire bits = moved & ~kSpareBit;
  const Wire with_nans = bits | ((bits + (1 << shift)) & kSpareBit);
  return cast(bitcast(with_nans, DType::Float16), DType::Float32) *
         std::ldexp(1.0, kFloat16Bias - format.bias);
}

/// Rounds float32 to nearest, and ties to even.
Wire narrow_to_float8(Wire x, DType dtype) {
  const Float8Format format = Float8Format::of(dtype);
  const int dropped = kFloat32FractionBits - format.fraction_bits;
  const Wire magnitude = unary(Op::Abs, x);
  // The last place of this number is worth as much as a subnormal's, so adding it does the
  // rounding.
  const double anchor = std::ldexp(1.0, dropped + 1 - format.bias);
  const Wire subnormal = bitcast(magnitude + anchor, DType::Int32) & 0xff;
  const Wire rebiased =
      bitcast(magnitude, DType::Int32) - ((kFloat32Bias - format.bias) << kFloat32FractionBits);
  const Wire normal =
      (rebiased + ((1 << (dropped - 1)) - 1) + ((rebiased >> dropped) & 1)) >> dropped;
  const Wire finite = where(magnitude < std::ldexp(1.0, 1 - format.bias), subnormal,
                            binary(Op::Min, normal, int64_t{format.overflow_code()}));
  const Wire code = where(unequal(x, x), constant_like(finite, Float8Format::kNanCode), finite);
  const Wire sign = (bitcast(x, DType::Int32) >> 24) & int{Float8Format::kSignBit};
  return bitcast(cast(code | sign, DType::UInt8), dtype);
}

}  // namespace

Wire cast(Wire x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (is_complex(dtype)) {
    const Complex z = parts_of(x);
    return joined({cast(z.re, part_dtype(dtype)), cast(z.im, part_dtype(dtype))});
  }
  if (is_complex(from)) {
    if (dtype == DType::Bool) return unequal(x, 0);
    fail<Error::Kind::Type>("{}: {} operands are not allowed; take the real part, or the modulus",
                            x.builder->name(), from);
  }
  if (const auto number = x.as_constant()) return x.builder->constant(*number, dtype);
  if (is_float8(from)) return cast(widen_float8(x), dtype);
  if (is_float8(dtype)) return narrow_to_float8(cast(x, DType::Float32), dtype);
  return x.builder->add(graph::Elementwise{Op::Cast, dtype}, {x});
}

}  // namespace frit::api
