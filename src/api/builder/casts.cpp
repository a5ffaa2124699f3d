// Conversions between dtypes. Those that the graph lacks are composed here, for every back end.

#include <algorithm>
#include <cmath>
#include <string>

#include "api/builder/broadcasting.h"
#include "api/builder/complex.h"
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

DType unsigned_dtype(int bytes) {
  return *std::ranges::find_if(kAllDTypes, [&](DType dtype) {
    return is_unsigned_integer(dtype) && size_of(dtype) == bytes;
  });
}

/// Each unsigned element becomes a run of narrower ones, the low bits first.
Wire split_words(Wire words, DType narrow) {
  const int64_t ratio = size_of(words.dtype()) / size_of(narrow);
  graph::Shape shape = words.shape();
  shape.emplace_back(1);
  const Wire column = with_shape(words, shape);
  shape.back() = ratio;
  const Wire shifts =
      cast(words.builder->add(graph::Iota{ratio}), words.dtype()) * (8 * size_of(narrow));
  const Wire pieces = cast(broadcast_to(column, shape) >> broadcast_to(shifts, shape), narrow);
  shape.pop_back();
  shape.back() = shape.back() * ratio;
  return with_shape(pieces, shape);
}

/// The last axis in runs of `length`, along a new last axis.
Wire in_runs(Wire x, int64_t length) {
  Builder& builder = *x.builder;
  graph::Shape shape = x.shape();
  builder.require({builder.size(shape.back())},
                  [length, name = std::string(builder.name())](std::span<const Number> extent) {
                    if (std::get<int64_t>(extent[0]) % length == 0) return;
                    fail("{}: the last extent, {}, must be a multiple of {} for the wider dtype",
                         name, std::get<int64_t>(extent[0]), length);
                  });
  shape.back() = sym::floor_div(shape.back(), length);
  shape.emplace_back(length);
  return with_shape(x, shape);
}

Wire join_words(Wire pieces, DType wide) {
  const int bytes = size_of(pieces.dtype());
  const Wire runs = in_runs(pieces, size_of(wide) / bytes);
  graph::Shape shape = runs.shape();
  shape.pop_back();
  const auto piece = [&](int k) {
    const Wire column = runs.builder->add(graph::Slice{pieces.rank(), k, 1}, {runs});
    return cast(with_shape(column, shape), wide);
  };
  Wire words = piece(0);
  for (int k = 1; k * bytes < size_of(wide); ++k)
    words = words | binary(Op::ShiftLeft, piece(k), int64_t{8} * bytes * k);
  return words;
}

/// The parts of each element follow one another along the last axis.
Wire flattened_pairs(Wire z) {
  graph::Shape shape = z.shape();
  shape.back() = shape.back() * 2;
  return with_shape(z.builder->add(graph::AsReal{}, {z}), shape);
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

Wire bitcast(Wire x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  const bool has_same_width = size_of(from) == size_of(dtype);
  if (from == DType::Bool || dtype == DType::Bool ||
      (has_same_width && !is_complex(from) && !is_complex(dtype)))
    return x.builder->add(graph::Elementwise{Op::Bitcast, dtype}, {x});
  if (x.rank() == 0) {
    if (has_same_width) return with_shape(bitcast(with_shape(x, {1}), dtype), {});
    fail("{}: cannot view the bits of {} as {} with no axis to rescale", x.builder->name(), from,
         dtype);
  }
  if (is_complex(from)) return bitcast(flattened_pairs(x), dtype);
  if (is_complex(dtype))
    return x.builder->add(graph::AsComplex{}, {in_runs(bitcast(x, part_dtype(dtype)), 2)});
  const Wire bits = bitcast(x, unsigned_dtype(size_of(from)));
  const DType resized = unsigned_dtype(size_of(dtype));
  return bitcast(
      size_of(dtype) < size_of(from) ? split_words(bits, resized) : join_words(bits, resized),
      dtype);
}

}  // namespace frit::api
