#include "graph/op.h"

#include <array>
#include <limits>

#include "support/fail.h"

namespace frit::graph {
namespace {

constexpr auto kOps = std::to_array<OpInfo>({
    {Op::Cast, "cast", 1, Domain::Any, 1},
    {Op::Bitcast, "bitcast", 1, Domain::Any, 0},
    {Op::Where, "where", 3, Domain::Any, 1},
    {Op::Neg, "neg", 1, Domain::Numbers, 1},
    {Op::Abs, "abs", 1, Domain::Numbers, 1},
    {Op::Add, "add", 2, Domain::Numbers, 1},
    {Op::Sub, "sub", 2, Domain::Numbers, 1},
    {Op::Mul, "mul", 2, Domain::Numbers, 1},
    {Op::Div, "div", 2, Domain::Numbers, 6},
    {Op::Rem, "rem", 2, Domain::Numbers, 18},
    {Op::Pow, "pow", 2, Domain::Numbers, 120},
    {Op::Min, "minimum", 2, Domain::Numbers, 3},
    {Op::Max, "maximum", 2, Domain::Numbers, 3},
    {Op::Eq, "eq", 2, Domain::Comparable, 1},
    {Op::Ne, "ne", 2, Domain::Comparable, 1},
    {Op::Lt, "lt", 2, Domain::Comparable, 1},
    {Op::Le, "le", 2, Domain::Comparable, 1},
    {Op::Not, "not", 1, Domain::Bits, 1},
    {Op::And, "and", 2, Domain::Bits, 1},
    {Op::Or, "or", 2, Domain::Bits, 1},
    {Op::Xor, "xor", 2, Domain::Bits, 1},
    {Op::ShiftLeft, "shift_left", 2, Domain::Integers, 2},
    {Op::ShiftRight, "shift_right", 2, Domain::Integers, 2},
    {Op::Gcd, "gcd", 2, Domain::Integers, 200},
    {Op::Philox, "philox", 3, Domain::Int64, 150},
    {Op::Floor, "floor", 1, Domain::Floats, 1},
    {Op::Ceil, "ceil", 1, Domain::Floats, 1},
    {Op::Trunc, "trunc", 1, Domain::Floats, 1},
    {Op::Round, "round", 1, Domain::Floats, 1},
    {Op::Sqrt, "sqrt", 1, Domain::Floats, 8},
    {Op::NextAfter, "nextafter", 2, Domain::Floats, 200},
    {Op::Exp, "exp", 1, Domain::Floats, 15},
    {Op::Exp2, "exp2", 1, Domain::Floats, 13},
    {Op::Expm1, "expm1", 1, Domain::Floats, 20},
    {Op::Log, "log", 1, Domain::Floats, 30},
    {Op::Log2, "log2", 1, Domain::Floats, 32},
    {Op::Log10, "log10", 1, Domain::Floats, 32},
    {Op::Log1p, "log1p", 1, Domain::Floats, 40},
    {Op::Sin, "sin", 1, Domain::Floats, 24},
    {Op::Cos, "cos", 1, Domain::Floats, 24},
    {Op::Tan, "tan", 1, Domain::Floats, 32},
    {Op::Asin, "asin", 1, Domain::Floats, 30},
    {Op::Acos, "acos", 1, Domain::Floats, 32},
    {Op::Atan, "atan", 1, Domain::Floats, 28},
    {Op::Atan2, "atan2", 2, Domain::Floats, 40},
    {Op::Sinh, "sinh", 1, Domain::Floats, 28},
    {Op::Cosh, "cosh", 1, Domain::Floats, 24},
    {Op::Tanh, "tanh", 1, Domain::Floats, 22},
    {Op::Asinh, "asinh", 1, Domain::Floats, 64},
    {Op::Acosh, "acosh", 1, Domain::Floats, 58},
    {Op::Atanh, "atanh", 1, Domain::Floats, 50},
    {Op::Erf, "erf", 1, Domain::Floats, 25},
    {Op::Erfc, "erfc", 1, Domain::Floats, 56},
    {Op::Lgamma, "lgamma", 1, Domain::Floats, 72},
});

constexpr bool rows_follow_the_enum() {
  for (size_t row = 0; row < kOps.size(); ++row) {
    if (static_cast<size_t>(kOps[row].op) != row) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

}  // namespace

std::span<const OpInfo> all_ops() { return kOps; }

Op op_for(ops::Combine combine) {
  switch (combine) {
    case ops::Combine::Sum: return Op::Add;
    case ops::Combine::Prod: return Op::Mul;
    case ops::Combine::Max: return Op::Max;
    case ops::Combine::Min: return Op::Min;
  }
  unreachable();
}

Literal identity(Op combiner, DType dtype) {
  if (combiner == Op::Add || combiner == Op::Or) return Literal::of(false, dtype);
  if (combiner == Op::Mul) return Literal::of(true, dtype);
  if (combiner == Op::And) return Literal::of(int64_t{-1}, dtype);
  ensure(is_combiner(combiner), "only a combiner has an identity");
  if (is_floating(dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return Literal::of(combiner == Op::Min ? kInfinity : -kInfinity, dtype);
  }
  const uint64_t ones = Literal::of(int64_t{-1}, dtype).bits;
  const uint64_t greatest = is_signed_integer(dtype) ? ones >> 1 : ones;
  return {dtype, combiner == Op::Min ? greatest : ones ^ greatest};
}

bool accepts(Op op, DType dtype) {
  if (is_complex(dtype)) return false;
  if (is_float8(dtype)) return op == Op::Bitcast || op == Op::Where;
  switch (info(op).domain) {
    case Domain::Any: return op != Op::Bitcast || dtype != DType::Bool;
    case Domain::Comparable: return !is_half(dtype);
    case Domain::Numbers: return !is_half(dtype) && dtype != DType::Bool;
    case Domain::Floats: return !is_half(dtype) && is_floating(dtype);
    case Domain::Integers: return is_integer(dtype);
    case Domain::Bits: return !is_floating(dtype);
    case Domain::Int64: return dtype == DType::Int64;
  }
  unreachable();
}

}  // namespace frit::graph
