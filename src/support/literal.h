#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "frit/array.h"
#include "frit/dtype.h"

namespace frit {

/// One element of a real dtype. Equality is of bits, so NaN equals itself and -0.0 is not 0.0.
struct Literal {
  DType dtype = DType::Int64;
  /// As in memory, with zeros above the dtype's width.
  uint64_t bits = 0;

  /// Converts as `graph::Op::Cast` does.
  static Literal of(const Number& number, DType dtype);

  /// Exact, except that a uint64 wraps to int64. `of` gives the same literal back.
  Number number() const;
  /// Whether `number` wraps it.
  bool is_beyond_int64() const { return dtype == DType::UInt64 && bits >> 63 != 0; }

  Literal cast(DType to) const;

  friend auto operator<=>(const Literal&, const Literal&) = default;
};

std::string to_string(const Literal& literal);

/// Rounds an integer beyond 2^53.
inline double as_double(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

/// The element of a tensor of rank 0 on the CPU.
Number number_in(const ArrayView& scalar);

/// Rounds towards zero, as `graph::Op::Cast` does on the way to `Int`.
template <typename Int, typename Float>
Int truncate_to(Float value) {
  if constexpr (std::is_same_v<Int, uint64_t>) {
    if (value >= Float{0x1p63} && value < Float{0x1p64}) return static_cast<Int>(value);
  }
  using Through =
      std::conditional_t<sizeof(Int) < 4 || std::is_same_v<Int, int32_t>, int32_t, int64_t>;
  constexpr Through kLowest = std::numeric_limits<Through>::min();
  const Float whole = std::trunc(value);
  const bool fits = whole >= static_cast<Float>(kLowest) && whole < -static_cast<Float>(kLowest);
  return static_cast<Int>(fits ? static_cast<Through>(whole) : kLowest);
}

/// The signed dtype through which a float is cast to the integer `dtype`.
constexpr DType truncated_dtype(DType dtype) {
  return size_of(dtype) < 4 || dtype == DType::Int32 ? DType::Int32 : DType::Int64;
}

/// Of float32 or float64.
constexpr double largest_finite(DType dtype) {
  return dtype == DType::Float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

}  // namespace frit
