#include "cuda/instructions/elementwise.h"

#include <algorithm>

#include "cuda/instructions/convert.h"
#include "support/fail.h"
#include "support/philox.h"
#include "support/transformed.h"

namespace frit::cuda {
namespace {

using graph::Op;

constexpr std::string_view kPower = R"(
$T power($T base, $T exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? ((exponent & 1) ? base : 1) : 0;
  $U result = 1;
  for ($U square = base, bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return result;
})";

constexpr std::string_view kGcd = R"(
$T gcd($T a, $T b) {
  $U x = a < 0 ? -($U)a : a;
  $U y = b < 0 ? -($U)b : b;
  while (y != 0) {
    const $U rest = x % y;
    x = y;
    y = rest;
  }
  return x;
})";

constexpr std::string_view kPhilox = R"(
// The first two words of Philox4x32-{0}.
long long philox(long long counter, long long stream, long long seed) {{
  unsigned a = counter, b = counter >> 32, c = stream, d = stream >> 32;
  unsigned key0 = seed, key1 = seed >> 32;
  #pragma unroll
  for (int round = 0; round < {0}; ++round, key0 += {3:#x}u, key1 += {4:#x}u) {{
    const unsigned long long first = {1:#x}ULL * a, second = {2:#x}ULL * c;
    a = (unsigned)(second >> 32) ^ b ^ key0;
    b = second;
    c = (unsigned)(first >> 32) ^ d ^ key1;
    d = first;
  }}
  return (unsigned long long)b << 32 | a;
}})";

constexpr std::string_view kExtremum = R"(
// NaN if either is NaN, and the first if they are equal.
$T {}imum($T a, $T b) {{ return b {} a || b != b ? b : a; }})";

constexpr std::string_view kNativeExtremum = R"(
float {0}_nan(float a, float b) {{
  float result;
  asm("{0}.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}})";

/// C++'s operator of the same meaning, overflow apart; empty if there is none.
std::string_view symbol_of(Op op, DType dtype) {
  const bool is_bool = dtype == DType::Bool;
  switch (op) {
    case Op::Neg:
    case Op::Sub: return "-";
    case Op::Add: return "+";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    case Op::Rem: return is_floating(dtype) ? "" : "%";
    case Op::Eq: return "==";
    case Op::Ne: return "!=";
    case Op::Lt: return "<";
    case Op::Le: return "<=";
    case Op::Not: return is_bool ? "!" : "~";
    case Op::And: return is_bool ? "&&" : "&";
    case Op::Or: return is_bool ? "||" : "|";
    case Op::Xor: return is_bool ? "!=" : "^";
    case Op::ShiftLeft: return "<<";
    case Op::ShiftRight: return ">>";
    default: return "";
  }
}

Expression with_symbol(std::string_view symbol, const std::vector<Expression>& x) {
  return x.size() == 1 ? unary(symbol, x[0]) : binary(x[0], symbol, x[1]);
}

/// The function for an integer operator that C++ lacks, or leaves undefined for some operands.
std::string integer_function(Op op) {
  switch (op) {
    case Op::Neg: return "$T wrapping_neg($T x) { return -($U)x; }";
    case Op::Abs: return "$T wrapping_abs($T x) { return x < 0 ? -($U)x : x; }";
    case Op::Add: return "$T wrapping_add($T a, $T b) { return ($U)a + b; }";
    case Op::Sub: return "$T wrapping_sub($T a, $T b) { return ($U)a - b; }";
    case Op::Mul: return "$T wrapping_mul($T a, $T b) { return ($U)a * b; }";
    case Op::Div: return "$T wrapping_div($T a, $T b) { return b == -1 ? -($U)a : a / b; }";
    case Op::Rem: return "$T wrapping_rem($T a, $T b) { return b == -1 ? 0 : a % b; }";
    case Op::ShiftLeft: return "$T shift_left($T x, $T n) { return ($U)n < $N ? ($U)x << n : 0; }";
    case Op::ShiftRight:
      return "$T shift_right($T x, $T n) { return ($U)n < $N ? x >> n : -(x < 0); }";
    case Op::Pow: return std::string(kPower);
    case Op::Gcd: return std::string(kGcd);
    case Op::Philox:
      return strformat(kPhilox, philox::kRounds, philox::kMultipliers[0], philox::kMultipliers[1],
                       philox::kKeySteps[0], philox::kKeySteps[1]);
    default: unreachable();
  }
}

/// Whether C++'s operator is defined for all that these operands may be.
bool is_defined(Op op, const Operand& last) {
  if (op == Op::Not || op == Op::And || op == Op::Or || op == Op::Xor) return true;
  const bool shifts = op == Op::ShiftLeft || op == Op::ShiftRight;
  // Two uint16 are multiplied as `int`, which can overflow.
  if (op == Op::Mul && last.dtype == DType::UInt16) return false;
  if ((size_of(last.dtype) < 4 || is_unsigned_integer(last.dtype)) && !shifts) return true;
  if (!last.constant) return false;
  const int64_t known = std::get<int64_t>(last.constant->number());
  if (op == Op::Div || op == Op::Rem) return known != -1;
  return op == Op::ShiftRight && known >= 0 && known < 8 * size_of(last.dtype);
}

Expression on_integers(Prelude& prelude, Op op, const std::vector<Expression>& x,
                       const Operand& last, bool is_index) {
  // The narrow types are computed as `int`, whose low bits are right.
  const bool is_narrow = size_of(last.dtype) < 4;
  const auto narrowed = [&](const Expression& result) {
    return is_narrow ? c_cast(type_name(last.dtype), result) : result;
  };
  if (op == Op::Min || op == Op::Max) return narrowed(call(op == Op::Min ? "min" : "max", x));
  if (op == Op::Add && is_index) return narrowed(sum(x[0], x[1]));
  const std::string_view symbol = symbol_of(op, last.dtype);
  const bool has_operator = !symbol.empty() && (is_index || is_defined(op, last));
  if (has_operator) return narrowed(with_symbol(symbol, x));
  const DType computed = is_narrow ? DType::Int32 : last.dtype;
  return narrowed(call(prelude.define(integer_function(op), computed), x));
}

/// The GPU's own instruction orders the two zeros, so it serves only where that cannot show.
Expression extremum(Prelude& prelude, Op op, DType dtype, const std::vector<Expression>& x,
                    bool may_order_zeros) {
  const std::string_view name = op == Op::Min ? "min" : "max";
  if (may_order_zeros && dtype == DType::Float32 && prelude.is_ampere_or_later()) {
    return call(prelude.define(strformat(kNativeExtremum, name)), x);
  }
  return call(prelude.define(strformat(kExtremum, name, op == Op::Min ? "<" : ">"), dtype), x);
}

/// The maths library's name for the float64 function.
std::string_view library_name(Op op) {
  switch (op) {
    case Op::Abs: return "fabs";
    case Op::Rem: return "fmod";
    case Op::Round: return "rint";
    default: return graph::info(op).name;
  }
}

}  // namespace

Expression write_elementwise(Prelude& prelude, Op op, DType result,
                             const std::vector<Operand>& operands, bool is_index) {
  const std::vector<Expression> x = transformed(operands, &Operand::expression);
  const DType dtype = operands.back().dtype;
  if (op == Op::Cast) return write_cast(prelude, x[0], dtype, result);
  if (op == Op::Bitcast) return write_bitcast(x[0], dtype, result);
  if (op == Op::Where) return choice(x[0], x[1], x[2]);
  if (is_integer(result)) return on_integers(prelude, op, x, operands.back(), is_index);

  if (op == Op::Add) return sum(x[0], x[1]);
  if (const std::string_view symbol = symbol_of(op, dtype); !symbol.empty()) {
    return with_symbol(symbol, x);
  }
  if (op == Op::Min || op == Op::Max) {
    const bool may_order_zeros = std::ranges::any_of(operands, [](const Operand& operand) {
      return operand.is_partial_reduction ||
             (operand.constant && std::get<double>(operand.constant->number()) != 0);
    });
    return extremum(prelude, op, dtype, x, may_order_zeros);
  }
  return call(strformat("{}{}", library_name(op), dtype == DType::Float32 ? "f" : ""), x);
}

Expression write_quotient(Prelude& prelude, DType dtype, const Expression& a, const Expression& b) {
  return call(prelude.define("$T udiv($T a, $T b) { return ($U)a / ($U)b; }", dtype), {a, b});
}

Expression write_combination(Prelude& prelude, Op combiner, DType dtype, const Expression& a,
                             const Expression& b) {
  if (is_half(dtype)) {
    const Expression wide_a = write_cast(prelude, a, dtype, DType::Float32);
    const Expression wide_b = write_cast(prelude, b, dtype, DType::Float32);
    return write_cast(prelude, write_combination(prelude, combiner, DType::Float32, wide_a, wide_b),
                      DType::Float32, dtype);
  }
  if (dtype == DType::Bool) {
    return binary(a, graph::identity(combiner, dtype).bits == 0 ? "||" : "&&", b);
  }
  return write_elementwise(
      prelude, combiner, dtype,
      {{a, dtype}, {.expression = b, .dtype = dtype, .is_partial_reduction = true}});
}

}  // namespace frit::cuda
