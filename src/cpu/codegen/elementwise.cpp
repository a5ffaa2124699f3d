#include "cpu/codegen/elementwise.h"

#include "cpu/codegen/control.h"
#include "cpu/codegen/convert.h"
#include "cpu/codegen/integer.h"
#include "cpu/codegen/math/math.h"
#include "cpu/codegen/operators.h"
#include "support/fail.h"

namespace frit::cpu {
namespace {

using graph::Op;

/// `b` where it wins or is NaN, else `a`. The inner select is one instruction on x86.
Value extremum(const Value& a, const Value& b, const Value& b_wins) {
  const Value winner = select(b_wins, b, a);
  return is_floating(a.type.dtype) ? select(is_nan(b), b, winner) : winner;
}

/// The inlined function, which needs a fused multiply-add. Without one, the C library's float64
/// function stands in, because some of its float32 ones are outside Frit's bounds.
template <typename... Arguments>
Value approximate(Op op, std::span<const Value> operands, Value (*inlined)(Arguments...)) {
  const Value& first = operands.front();
  if (!first.writer->machine().has_fma) {
    Values wide;
    for (const Value& operand : operands) wide.push_back(convert(operand, DType::Float64));
    return convert(call_library(graph::info(op).name, wide), first.type.dtype);
  }
  if constexpr (sizeof...(Arguments) == 1) {
    return inlined(first);
  } else {
    return inlined(first, operands.back());
  }
}

}  // namespace

Value write_elementwise(Op op, DType result, std::span<const Value> operands) {
  ensure(std::ssize(operands) == graph::info(op).arity, "an operator has all of its operands");
  const Value& a = operands.front();
  const Value& b = operands.back();
  const bool is_float = is_floating(a.type.dtype);

  switch (op) {
    case Op::Cast: return convert(a, result);
    case Op::Bitcast: return bitcast(a, result);
    case Op::Where: return select(operands[0], operands[1], operands[2]);

    case Op::Neg: return -a;
    case Op::Abs: return abs(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return is_float ? a / b : integer::divide(a, b);
    case Op::Rem: return is_float ? call_library("fmod", operands) : integer::remainder(a, b);
    case Op::Pow: return is_float ? approximate(op, operands, math::pow) : integer::power(a, b);
    case Op::Min: return extremum(a, b, b < a);
    case Op::Max: return extremum(a, b, b > a);

    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;

    case Op::Not: return ~a;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return integer::shift_left(a, b);
    case Op::ShiftRight: return integer::shift_right(a, b);
    case Op::Gcd: return integer::gcd(a, b);
    case Op::Philox: return integer::philox(operands[0], operands[1], operands[2]);

    case Op::Floor: return intrinsic("floor", {a});
    case Op::Ceil: return intrinsic("ceil", {a});
    case Op::Trunc: return intrinsic("trunc", {a});
    case Op::Round: return intrinsic("roundeven", {a});
    case Op::Sqrt: return intrinsic("sqrt", {a});

    case Op::Exp: return approximate(op, operands, math::exp);
    case Op::Exp2: return approximate(op, operands, math::exp2);
    case Op::Expm1: return approximate(op, operands, math::expm1);
    case Op::Log: return approximate(op, operands, math::log);
    case Op::Log2: return approximate(op, operands, math::log2);
    case Op::Log10: return approximate(op, operands, math::log10);
    case Op::Log1p: return approximate(op, operands, math::log1p);
    case Op::Sin: return approximate(op, operands, math::sin);
    case Op::Cos: return approximate(op, operands, math::cos);
    case Op::Tanh: return approximate(op, operands, math::tanh);
    case Op::Erf: return approximate(op, operands, math::erf);

    // The rare ones, which have the names of C's functions.
    case Op::NextAfter:
    case Op::Tan:
    case Op::Asin:
    case Op::Acos:
    case Op::Atan:
    case Op::Atan2:
    case Op::Sinh:
    case Op::Cosh:
    case Op::Asinh:
    case Op::Acosh:
    case Op::Atanh:
    case Op::Erfc:
    case Op::Lgamma: return call_library(graph::info(op).name, operands);
  }
  unreachable();
}

}  // namespace frit::cpu
