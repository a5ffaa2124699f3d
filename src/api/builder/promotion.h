#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "frit/dtype.h"

namespace frit::api {

/// An operand of a lower tier affects the result only if its category is higher.
enum class Tier : uint8_t { Scalar, TensorWithoutAxes, Tensor };

struct OperandType {
  DType dtype;
  Tier tier;
};

/// How an operator gets from its operands' common dtype to its result's.
enum class Promotion : uint8_t {
  Arithmetic,  ///< Halves widen to float32.
  Real,        ///< Halves widen, and integers become floats.
  Preserving,  ///< The common dtype.
  Magnitude,   ///< The same, but complex numbers give real ones.
  Angle,       ///< As `Real`, but complex numbers give real ones.
  Joining,     ///< As `Real`, but the result is complex.
  Activation,  ///< Halves stay, and integers become floats.
  First,       ///< The dtype of the first operand, to which the formula converts the others.
  Predicate,   ///< Bool, from operands of the common dtype.
  Logical,     ///< Bool, from operands cast to bool.
  Bits,        ///< The common dtype, which is also the one computed in.
  Part,        ///< As `Bits`, but complex numbers give real ones.
  Selection,   ///< As `Bits`, of all operands but the first, which is a condition.
};

/// Operands are rounded to `operand` and then converted, exactly, to `computed`.
struct Typing {
  DType operand;
  DType computed;
  DType result;
};

/// Whether it is floating or complex.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// The narrowest complex dtype that holds the floating or complex `dtype`.
constexpr DType complex_dtype(DType dtype) {
  return part_dtype(dtype) == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

/// Float32 for a narrow float, and otherwise `dtype`.
constexpr DType widened(DType dtype) { return is_narrow_float(dtype) ? DType::Float32 : dtype; }

/// A floating `dtype` itself, and otherwise float32.
constexpr DType real_dtype(DType dtype) { return is_floating(dtype) ? dtype : DType::Float32; }

/// The same, but a complex `dtype` stays too.
constexpr DType inexact_dtype(DType dtype) { return is_inexact(dtype) ? dtype : DType::Float32; }

/// The precision of a floating dtype.
constexpr int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::Float8E5M2: return 3;
    case DType::Float8E4M3FN: return 4;
    case DType::BFloat16: return 8;
    case DType::Float16: return 11;
    case DType::Float32: return 24;
    default: return 53;
  }
}

/// The graph has arithmetic on neither halves nor bools. Casting back makes `true + true` true.
constexpr DType arithmetic_dtype(DType dtype) {
  return dtype == DType::Bool ? DType::UInt8 : widened(dtype);
}

/// An error starts with `name`.
Typing promote(std::string_view name, Promotion rule, std::span<const OperandType> operands);

}  // namespace frit::api
