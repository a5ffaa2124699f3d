#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

namespace frit {

/// The type of a tensor's elements. A `Bool` takes one byte, and any non-zero byte is true.
enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  UInt64,
  Int64,
  /// It has no infinity: conversions saturate at 448.
  Float8E4M3FN,
  Float8E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
  /// A real part and then an imaginary part, as in `std::complex`.
  Complex64,
  Complex128,
};

struct DTypeInfo {
  enum class Kind : uint8_t { Bool, Unsigned, Signed, Float, Complex };

  DType dtype;
  /// The name that NumPy and PyTorch use.
  std::string_view name;
  Kind kind;
  int bytes;
  /// Its type in generated C++, which has no complex numbers.
  std::string_view c_name;
};

/// One row for each dtype, in the order of the enum.
inline constexpr auto kDTypes = [] {
  using enum DTypeInfo::Kind;
  return std::to_array<DTypeInfo>({
      {DType::Bool, "bool", Bool, 1, "bool"},
      {DType::UInt8, "uint8", Unsigned, 1, "unsigned char"},
      {DType::Int8, "int8", Signed, 1, "signed char"},
      {DType::UInt16, "uint16", Unsigned, 2, "unsigned short"},
      {DType::Int16, "int16", Signed, 2, "short"},
      {DType::UInt32, "uint32", Unsigned, 4, "unsigned"},
      {DType::Int32, "int32", Signed, 4, "int"},
      {DType::UInt64, "uint64", Unsigned, 8, "unsigned long long"},
      {DType::Int64, "int64", Signed, 8, "long long"},
      {DType::Float8E4M3FN, "float8_e4m3fn", Float, 1, "unsigned char"},
      {DType::Float8E5M2, "float8_e5m2", Float, 1, "unsigned char"},
      {DType::Float16, "float16", Float, 2, "float16"},
      {DType::BFloat16, "bfloat16", Float, 2, "bfloat16"},
      {DType::Float32, "float32", Float, 4, "float"},
      {DType::Float64, "float64", Float, 8, "double"},
      {DType::Complex64, "complex64", Complex, 8, ""},
      {DType::Complex128, "complex128", Complex, 16, ""},
  });
}();

inline constexpr auto kAllDTypes = [] {
  std::array<DType, kDTypes.size()> all{};
  for (const DTypeInfo& row : kDTypes) all.at(static_cast<size_t>(row.dtype)) = row.dtype;
  return all;
}();

constexpr const DTypeInfo& dtype_info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }

/// Bytes per element.
constexpr int size_of(DType dtype) { return dtype_info(dtype).bytes; }

/// Such as "float32".
inline std::string to_string(DType dtype) { return std::string(dtype_info(dtype).name); }

/// Complex numbers are neither floating nor integers.
constexpr bool is_floating(DType dtype) { return dtype_info(dtype).kind == DTypeInfo::Kind::Float; }
constexpr bool is_complex(DType dtype) {
  return dtype_info(dtype).kind == DTypeInfo::Kind::Complex;
}
constexpr bool is_signed_integer(DType dtype) {
  return dtype_info(dtype).kind == DTypeInfo::Kind::Signed;
}
constexpr bool is_unsigned_integer(DType dtype) {
  return dtype_info(dtype).kind == DTypeInfo::Kind::Unsigned;
}
constexpr bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

/// The floats of 8 and 16 bits are storage formats: arithmetic on them happens in `Float32`.
constexpr bool is_narrow_float(DType dtype) { return is_floating(dtype) && size_of(dtype) < 4; }
constexpr bool is_half(DType dtype) { return is_floating(dtype) && size_of(dtype) == 2; }
constexpr bool is_float8(DType dtype) { return is_floating(dtype) && size_of(dtype) == 1; }

/// That of each part of a complex number; any other dtype itself.
constexpr DType part_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

/// A real number that has no dtype yet.
using Number = std::variant<bool, int64_t, double>;

/// Unlike `std::complex`, no real number converts to it, so one is never taken for the other.
struct ComplexNumber {
  double real = 0;
  double imag = 0;
};

}  // namespace frit
