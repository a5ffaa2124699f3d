#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <string>

#include "frit/array.h"
#include "frit/dtype.h"

namespace frit {

/// One element of some dtype. Equality is of bits, so NaN equals itself and -0.0 is not 0.0.
struct Literal {
  DType dtype = DType::Int64;
  /// As in memory, with zeros above the dtype's width.
  uint64_t bits = 0;

  /// Converts as `graph::Op::Cast` does.
  static Literal of(const Number& number, DType dtype);

  /// Exact.
  Number number() const;

  friend auto operator<=>(const Literal&, const Literal&) = default;
};

std::string to_string(const Literal& literal);

/// Rounds an integer beyond 2^53.
inline double as_double(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

/// The element of a tensor of rank 0 on the CPU.
Number number_in(const ArrayView& scalar);

/// Rounds towards zero. NaN, and a value that `Int` cannot hold, give the lowest `Int`.
template <typename Int, typename Float>
Int truncate_to(Float value) {
  constexpr Int kLowest = std::numeric_limits<Int>::min();
  const Float whole = std::trunc(value);
  const bool fits = whole >= static_cast<Float>(kLowest) && whole < -static_cast<Float>(kLowest);
  return fits ? static_cast<Int>(whole) : kLowest;
}

/// Of float32 or float64.
constexpr double largest_finite(DType dtype) {
  return dtype == DType::Float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

}  // namespace frit
