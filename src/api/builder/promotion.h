#pragma once

#include <cstdint>
#include <span>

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
  Activation,  ///< Halves stay, and integers become floats.
  First,       ///< The dtype of the first operand, to which the formula converts the others.
  Predicate,   ///< Bool, from operands of the common dtype.
  Logical,     ///< Bool, from operands cast to bool.
  Bits,        ///< The common dtype, which is also the one computed in.
  Selection,   ///< As `Bits`, of all operands but the first, which is a condition.
};

/// Operands are rounded to `operand` and then converted, exactly, to `computed`.
struct Typing {
  DType operand;
  DType computed;
  DType result;
};

/// Float32 for a half, and otherwise `dtype`.
constexpr DType widened(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

/// Float32 for an integer or a bool, and otherwise `dtype`.
constexpr DType real_dtype(DType dtype) { return is_floating(dtype) ? dtype : DType::Float32; }

/// The precision of a floating dtype.
constexpr int significant_bits(DType dtype) {
  switch (dtype) {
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

Typing promote(Promotion rule, std::span<const OperandType> operands);

}  // namespace frit::api
