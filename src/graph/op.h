#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "frit/combine.h"
#include "frit/dtype.h"
#include "support/literal.h"

namespace frit::graph {

/// The elementwise primitives. Operands have one dtype, but for the condition of `Where`.
/// Floating-point results are IEEE 754's, rounded once; integers wrap.
enum class Op : uint8_t {
  /// To bool: `x != 0`. Integer to integer: wraps. Float to integer: rounds towards zero, through
  /// int32 for the narrower types, and through int64 for uint32 and for a uint64 below 2^63; NaN
  /// and what does not fit give that type's lowest value. To or from a half: through float32, as in
  /// PyTorch. Not for the 8-bit floats, whose conversions the API composes.
  Cast,
  /// The same bits, as another dtype of the same size. Not for bool.
  Bitcast,
  /// `condition ? a : b`
  Where,

  Neg,
  Abs,
  Add,
  Sub,
  Mul,
  /// Integers round towards zero. Zero is an error, and `lowest / -1` wraps.
  Div,
  /// Has the sign of the dividend, like C's `%` and `fmod`. An integer zero is an error.
  Rem,
  /// A negative integer exponent gives 0, unless the base is 1 or -1.
  Pow,
  /// `Min` and `Max` give NaN if either operand is NaN, and the first operand if they are equal.
  Min,
  Max,

  Eq,
  Ne,
  Lt,
  Le,

  Not,
  And,
  Or,
  Xor,
  /// A count that is negative, or not below the width, shifts every bit out.
  ShiftLeft,
  /// Copies the sign bit of a signed type. Counts are as for `ShiftLeft`.
  ShiftRight,
  /// Of the magnitudes.
  Gcd,
  /// `(counter, stream, seed)`, all int64: 64 random bits. They are the first two words that
  /// Philox4x32-10 gives for the counter (`counter`, `stream`) and the key `seed`, low words first.
  Philox,

  Floor,
  Ceil,
  Trunc,
  /// Ties go to even.
  Round,
  Sqrt,
  NextAfter,

  // The rest are approximate.
  Exp,
  Exp2,
  Expm1,
  Log,
  Log2,
  Log10,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Erfc,
  Lgamma,
};

/// The dtypes that an operator takes. Only `Any` includes the narrow floats, and none is complex.
enum class Domain : uint8_t { Any, Comparable, Numbers, Floats, Integers, Bits, Int64 };

struct OpInfo {
  Op op;
  std::string_view name;
  int arity;
  Domain domain;
  /// About how many vector instructions it takes, for schedulers to weigh.
  int cost;
};

/// About how many instructions of code something of this `OpInfo::cost` takes. A costly operator
/// is a call, which is short.
constexpr int code_size(int cost) {
  constexpr int kLongestOperator = 30;
  return cost < kLongestOperator ? cost : kLongestOperator;
}

/// One row for each operator, in the order of the enum.
std::span<const OpInfo> all_ops();

inline const OpInfo& info(Op op) { return all_ops()[static_cast<size_t>(op)]; }

bool accepts(Op op, DType dtype);

constexpr bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Le; }

/// Whether reductions, scans and scatters may combine with it.
constexpr bool is_combiner(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max || op == Op::And ||
         op == Op::Or;
}

Op op_for(ops::Combine combine);

/// `combiner`, or for bools the logical operator that does its work.
constexpr Op combiner_for(Op combiner, DType dtype) {
  if (dtype != DType::Bool) return combiner;
  return combiner == Op::Add || combiner == Op::Max || combiner == Op::Or ? Op::Or : Op::And;
}

/// What a combiner leaves unchanged. For `Add` on floats it is 0.0, so a sum is never -0.0.
Literal identity(Op combiner, DType dtype);

inline constexpr std::string_view kDivisionByZero = "integer division by zero";

/// Whether a zero divisor is an error.
constexpr bool can_fail(Op op, DType dtype) {
  return (op == Op::Div || op == Op::Rem) && is_integer(dtype);
}

inline std::string to_string(Op op) { return std::string(info(op).name); }

}  // namespace frit::graph
