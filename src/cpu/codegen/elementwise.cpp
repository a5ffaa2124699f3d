#include "cpu/codegen/elementwise.h"

#include <array>
#include <tuple>

#include "cpu/codegen/control.h"
#include "cpu/codegen/convert.h"
#include "cpu/codegen/math/math.h"
#include "cpu/codegen/operators.h"
#include "support/fail.h"
#include "support/philox.h"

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

Value float_remainder(const Value& a, const Value& b) {
  return a.writer->machine().has_fma ? math::fmod(a, b) : call_library("fmod", std::array{a, b});
}

// The integer operators that take more than one instruction. Only a zero divisor is undefined.

Value integer_divide(const Value& a, const Value& b) {
  const DType dtype = a.type.dtype;
  // No vector unit divides integers, but a float with digits to spare never rounds a quotient up
  // to the next whole number. A constant divisor does better still, as a multiplication.
  if (a.type.lanes > 1 && size_of(dtype) < 8 && !b.is_constant()) {
    const DType real = size_of(dtype) == 4 ? DType::Float64 : DType::Float32;
    return convert(convert(a, real) / convert(b, real), dtype);
  }
  if (!is_signed_integer(dtype)) return a / b;
  // The machine's own lowest / -1 traps.
  const Value negates = b == -1;
  return select(negates, -a, a / select(negates, 1, b));
}

Value integer_power(const Value& base, const Value& exponent) {
  // A negative exponent matters only to the bases 1 and -1, and to them only by its parity.
  const Value is_negative = exponent < 0;
  const Value one = Operand(1).like(base);
  const Value count = select(is_negative, exponent & 1, exponent);
  const Value product = iterate({one, base, count}, [](const Values& state) {
    const auto& [so_far, square, bits] = std::tie(state[0], state[1], state[2]);
    const Value other_bits = bits >> 1;
    return Iteration{
        {select((bits & 1) != 0, so_far * square, so_far), square * square, other_bits},
        any(other_bits != 0)};
  })[0];
  return select(is_negative & (abs(base) != 1), 0, product);
}

Value shift_left(const Value& a, const Value& count) {
  // A count out of range gives poison, which the select never takes.
  return select(is_below_unsigned(count, bits_in(a)), a << count, 0);
}

Value shift_right(const Value& a, const Value& count) {
  if (!is_signed_integer(a.type.dtype)) return select(count < bits_in(a), a >> count, 0);
  return a >> intrinsic("umin", {count, Operand(bits_in(a) - 1).like(count)});
}

Value gcd(const Value& a, const Value& b) {
  // Euclid's algorithm, unsigned so that the lowest integer has a magnitude.
  return for_each_lane(std::array{abs(a), abs(b)}, [](const Values& magnitudes) {
    return iterate(magnitudes, [](const Values& pair) {
      const Value is_done = pair[1] == 0;
      const Value rest = binary("urem", pair[0], select(is_done, 1, pair[1]));
      return Iteration{{select(is_done, pair[0], pair[1]), rest}, rest != 0};
    })[0];
  });
}

Value philox_bits(const Value& counter, const Value& stream, const Value& seed) {
  // Each word is the low half of a 64-bit lane, where a widening multiplication looks for it. The
  // high half holds anything, and is masked only where it would matter.
  const auto low = [](const Value& x) { return x & 0xFFFF'FFFF; };
  const auto high = [](const Value& x) { return shift_right_unsigned(x, 32); };
  std::array words = {counter, high(counter), stream, high(stream)};
  std::array key = {seed, high(seed)};
  for (int round = 0; round < philox::kRounds; ++round) {
    const Value first = low(words[0]) * philox::kMultipliers[0];
    const Value second = low(words[2]) * philox::kMultipliers[1];
    words = {high(second) ^ words[1] ^ key[0], second, high(first) ^ words[3] ^ key[1], first};
    key = {key[0] + philox::kKeySteps[0], key[1] + philox::kKeySteps[1]};
  }
  return words[1] << 32 | low(words[0]);
}

Value half_of(const Value& vector, int which) {
  const int lanes = vector.type.lanes / 2;
  if (lanes > 1) {
    return shuffle(vector, vector, lanes, [&](int lane) { return which * lanes + lane; });
  }
  return vector.writer->define({vector.type.dtype}, "extractelement {}, i64 {}", vector, which);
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
    case Op::Div: return is_float ? a / b : integer_divide(a, b);
    case Op::Rem: return is_float ? float_remainder(a, b) : a - integer_divide(a, b) * b;
    case Op::Pow: return is_float ? approximate(op, operands, math::pow) : integer_power(a, b);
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
    case Op::ShiftLeft: return shift_left(a, b);
    case Op::ShiftRight: return shift_right(a, b);
    case Op::Gcd: return gcd(a, b);
    case Op::Philox: return philox_bits(operands[0], operands[1], operands[2]);

    case Op::Floor: return intrinsic("floor", {a});
    case Op::Ceil: return intrinsic("ceil", {a});
    case Op::Trunc: return intrinsic("trunc", {a});
    case Op::Round: return intrinsic("roundeven", {a});
    case Op::Sqrt: return intrinsic("sqrt", {a});
    case Op::NextAfter: return call_library("nextafter", operands);

    case Op::Exp: return approximate(op, operands, math::exp);
    case Op::Exp2: return approximate(op, operands, math::exp2);
    case Op::Expm1: return approximate(op, operands, math::expm1);
    case Op::Log: return approximate(op, operands, math::log);
    case Op::Log2: return approximate(op, operands, math::log2);
    case Op::Log10: return approximate(op, operands, math::log10);
    case Op::Log1p: return approximate(op, operands, math::log1p);
    case Op::Sin: return approximate(op, operands, math::sin);
    case Op::Cos: return approximate(op, operands, math::cos);
    case Op::Tan: return approximate(op, operands, math::tan);
    case Op::Asin: return approximate(op, operands, math::asin);
    case Op::Acos: return approximate(op, operands, math::acos);
    case Op::Atan: return approximate(op, operands, math::atan);
    case Op::Atan2: return approximate(op, operands, math::atan2);
    case Op::Sinh: return approximate(op, operands, math::sinh);
    case Op::Cosh: return approximate(op, operands, math::cosh);
    case Op::Tanh: return approximate(op, operands, math::tanh);
    case Op::Asinh: return approximate(op, operands, math::asinh);
    case Op::Acosh: return approximate(op, operands, math::acosh);
    case Op::Atanh: return approximate(op, operands, math::atanh);
    case Op::Erf: return approximate(op, operands, math::erf);
    case Op::Erfc: return approximate(op, operands, math::erfc);
    case Op::Lgamma: return approximate(op, operands, math::lgamma);
  }
  unreachable();
}

Value combine_lanes(graph::Op combiner, Value value) {
  const Type scalar{value.type.dtype};
  if (scalar.dtype == DType::Bool && value.type.lanes > 1) {
    const std::string name = strformat("llvm.vector.reduce.{}.{}", combiner, mangled(value.type));
    return value.writer->call(scalar, name, {value});
  }
  while (value.type.lanes > 1) {
    const std::array halves = {half_of(value, 0), half_of(value, 1)};
    value = write_elementwise(combiner, scalar.dtype, halves);
  }
  return value;
}

}  // namespace frit::cpu
