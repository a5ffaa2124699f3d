#pragma once

#include <concepts>
#include <functional>
#include <span>
#include <string_view>
#include <variant>

#include "cpu/codegen/writer.h"

// Arithmetic on values, written as C++. Each operator appends one instruction, chosen by the dtype,
// and has that instruction's meaning: `/` and the shifts are undefined where LLVM's are.

namespace frit::cpu {

/// A value, or a number that takes the type of the value beside it.
class Operand {
 public:
  Operand(const Value& value) : held_(value) {}
  Operand(std::integral auto number) : held_(Number(static_cast<int64_t>(number))) {}
  Operand(double number) : held_(Number(number)) {}

  /// Null for a number.
  const Value* value() const { return std::get_if<Value>(&held_); }
  /// The value, or the number as a constant of `model`'s type.
  Value like(const Value& model) const;

 private:
  std::variant<Value, Number> held_;
};

Value operator+(const Operand& a, const Operand& b);
Value operator-(const Operand& a, const Operand& b);
Value operator*(const Operand& a, const Operand& b);
Value operator/(const Operand& a, const Operand& b);
Value operator-(const Value& a);

Value operator&(const Operand& a, const Operand& b);
Value operator|(const Operand& a, const Operand& b);
Value operator^(const Operand& a, const Operand& b);
Value operator~(const Value& a);
Value operator<<(const Operand& a, const Operand& count);
/// Copies the sign bit of a signed dtype.
Value operator>>(const Operand& a, const Operand& count);
/// Shifts zeros in, whatever the dtype.
Value shift_right_unsigned(const Value& a, const Operand& count);

// As in C, only `!=` holds for NaN.
Value operator==(const Operand& a, const Operand& b);
Value operator!=(const Operand& a, const Operand& b);
Value operator<(const Operand& a, const Operand& b);
Value operator<=(const Operand& a, const Operand& b);
Value operator>(const Operand& a, const Operand& b);
Value operator>=(const Operand& a, const Operand& b);
/// Compares integers as if they had no sign.
Value is_below_unsigned(const Value& a, const Operand& b);
Value is_nan(const Value& x);

Value select(const Value& condition, const Operand& if_true, const Operand& if_false);
/// A scalar: whether `condition` holds in any lane.
Value any(const Value& condition);

/// The constant 0, 1, 2, ...
Value lane_numbers(Writer& writer, Type type);
Value splat(const Value& scalar, int lanes);
/// A vector of `count` lanes, whose lane i is lane `source(i)` of `a` followed by `b`, or
/// anything if that is negative.
Value shuffle(const Value& a, const Value& b, int count, const std::function<int(int)>& source);
/// Lane `k` is element `picks[k]` of the sources laid end to end. All have the result's type.
Value shuffle(std::span<const Value> sources, std::span<const int> picks);
/// What `kernel::Regroup` gives.
Value regroup(const Value& x, DType dtype);
/// What `kernel::Permute` gives.
Value permute(const Value& table, const Value& indices);

/// Of one lane.
inline int bits_in(const Value& x) { return 8 * size_of(x.type.dtype); }

/// The magnitude. The lowest integer stays as it is.
Value abs(const Value& x);

/// `opcode a, b`, for an instruction whose result has its operands' type.
Value binary(std::string_view opcode, const Operand& a, const Operand& b);
/// `opcode x to dtype`, for one of LLVM's conversions.
Value conversion(std::string_view opcode, const Value& x, DType dtype);
/// The same bits as another dtype of the same size.
Value bitcast(const Value& x, DType dtype);
/// Calls `llvm.name`, overloaded on the type that its result and its first argument share.
Value intrinsic(std::string_view name, std::initializer_list<Value> arguments);

}  // namespace frit::cpu
