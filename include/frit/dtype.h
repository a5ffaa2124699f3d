#pragma once

#include <array>
#include <cstdint>
#include <string>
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

inline constexpr std::array kAllDTypes = {
    DType::Bool,  DType::UInt8,   DType::Int8,     DType::Int16,   DType::Int32,
    DType::Int64, DType::Float16, DType::BFloat16, DType::Float32, DType::Float64,
};

/// Bytes per element.
int size_of(DType dtype);

/// The name that NumPy and PyTorch use, such as "float32".
std::string to_string(DType dtype);

constexpr bool is_floating(DType dtype) { return dtype >= DType::Float16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_floating(dtype); }
constexpr bool is_signed_integer(DType dtype) { return is_integer(dtype) && dtype != DType::UInt8; }

/// The 16-bit floats, which are storage formats: arithmetic on them happens in `Float32`.
constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

/// A number that has no dtype yet.
using Number = std::variant<bool, int64_t, double>;

}  // namespace frit
