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
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

struct DTypeInfo {
  enum class Kind : uint8_t { Bool, Unsigned, Signed, Float };

  DType dtype;
  /// The name that NumPy and PyTorch use.
  std::string_view name;
  Kind kind;
  int bytes;
  /// Its type in generated C++.
  std::string_view c_name;
};

/// One row for each dtype, in the order of the enum.
inline constexpr auto kDTypes = [] {
  using enum DTypeInfo::Kind;
  return std::to_array<DTypeInfo>({
      {DType::Bool, "bool", Bool, 1, "bool"},
      {DType::UInt8, "uint8", Unsigned, 1, "unsigned char"},
      {DType::Int8, "int8", Signed, 1, "signed char"},
      {DType::Int16, "int16", Signed, 2, "short"},
      {DType::Int32, "int32", Signed, 4, "int"},
      {DType::Int64, "int64", Signed, 8, "long long"},
      {DType::Float16, "float16", Float, 2, "float16"},
      {DType::BFloat16, "bfloat16", Float, 2, "bfloat16"},
      {DType::Float32, "float32", Float, 4, "float"},
      {DType::Float64, "float64", Float, 8, "double"},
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

constexpr bool is_floating(DType dtype) { return dtype_info(dtype).kind == DTypeInfo::Kind::Float; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_floating(dtype); }
constexpr bool is_signed_integer(DType dtype) {
  return dtype_info(dtype).kind == DTypeInfo::Kind::Signed;
}

/// The 16-bit floats, which are storage formats: arithmetic on them happens in `Float32`.
constexpr bool is_half(DType dtype) { return is_floating(dtype) && size_of(dtype) == 2; }

/// A number that has no dtype yet.
using Number = std::variant<bool, int64_t, double>;

}  // namespace frit
