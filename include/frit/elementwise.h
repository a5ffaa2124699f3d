#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "frit/value.h"

/// Elementwise operators take tensors, scalars and numbers.
///
/// Shapes align on the right, and an axis stretches if it is missing, is declared as 1, or is
/// computed (by a slice, say) and turns out to be 1.
///
/// Dtypes promote in three tiers, as in PyTorch: tensors with axes, tensors without, and scalars. A
/// lower tier counts only if its category (bool < integer < float < complex) is higher. As in
/// nvFuser, an integer tensor and a float64 scalar give float64, and arithmetic on halves or on
/// 8-bit floats gives float32. An operator that orders or rounds refuses complex numbers.
///
/// A scalar must fit the dtype that it is converted to: it may be rounded, but may not wrap, lose a
/// fraction or become an infinity. That is checked at once for a constant, and otherwise before
/// each call. Comparisons take any scalar, and are exact but for that rounding of a float.
namespace frit::ops {

struct Signature {
  std::string_view name;
  size_t arity;
};

/// Every operator that `apply` knows.
std::vector<Signature> elementwise_operators();

/// Applies an operator by its name. At least one operand must be a value, to name the fusion.
Value apply(std::string_view name, std::span<const Operand> operands);

template <size_t kArity>
struct Elementwise {
  std::string_view name;

  template <std::convertible_to<Operand>... Operands>
    requires(sizeof...(Operands) == kArity && (std::derived_from<Operands, Value> || ...))
  ResultOf<Operands...> operator()(const Operands&... operands) const {
    const std::array<Operand, kArity> all = {Operand(operands)...};
    return ResultOf<Operands...>(ops::apply(name, all));
  }
};

using Unary = Elementwise<1>;
using Binary = Elementwise<2>;
using Ternary = Elementwise<3>;

// NOLINTBEGIN(readability-identifier-naming): these are called as functions.

// Arithmetic. Halves widen to float32, and integers wrap.
inline constexpr Unary neg{"neg"};
inline constexpr Binary add{"add"}, sub{"sub"}, mul{"mul"}, pow{"pow"}, nextafter{"nextafter"};
/// These give NaN if either operand is NaN.
inline constexpr Binary minimum{"minimum"}, maximum{"maximum"};
/// As in C: an integer quotient rounds towards zero, and a remainder has the dividend's sign.
inline constexpr Binary div{"div"}, mod{"mod"}, fmod{"fmod"};
/// As in Python: the quotient rounds down, and the remainder has the divisor's sign.
inline constexpr Binary floor_divide{"floor_divide"}, remainder{"remainder"};
/// `(a, b, alpha)` gives `a + alpha * b` or `a - alpha * b`.
inline constexpr Ternary add_alpha{"add_alpha"}, sub_alpha{"sub_alpha"};
/// `(a, b, c, value)` gives `a + value * b * c`.
inline constexpr Elementwise<4> addcmul{"addcmul"};

// Real functions. Halves and integers give float32, but integer scalars give float64.
inline constexpr Unary exp{"exp"}, exp2{"exp2"}, expm1{"expm1"};
inline constexpr Unary log{"log"}, log2{"log2"}, log10{"log10"}, log1p{"log1p"};
inline constexpr Unary sin{"sin"}, cos{"cos"}, tan{"tan"}, asin{"asin"}, acos{"acos"}, atan{"atan"};
inline constexpr Unary sinh{"sinh"}, cosh{"cosh"}, tanh{"tanh"};
inline constexpr Unary asinh{"asinh"}, acosh{"acosh"}, atanh{"atanh"};
inline constexpr Unary erf{"erf"}, erfc{"erfc"}, erfinv{"erfinv"}, erfcinv{"erfcinv"};
inline constexpr Unary lgamma{"lgamma"}, sigmoid{"sigmoid"};
inline constexpr Unary sqrt{"sqrt"}, rsqrt{"rsqrt"}, reciprocal{"reciprocal"};
inline constexpr Binary truediv{"truediv"}, atan2{"atan2"};
/// `(start, end, weight)`
inline constexpr Ternary lerp{"lerp"};

// These compute a half in float32, and round the result to a half again.
inline constexpr Unary abs{"abs"}, sign{"sign"};
inline constexpr Unary ceil{"ceil"}, floor{"floor"}, trunc{"trunc"}, round{"round"}, frac{"frac"};
inline constexpr Unary relu{"relu"}, silu{"silu"}, gelu{"gelu"}, gelu_tanh{"gelu_tanh"};

// For complex numbers. All but `imag` take real ones too.
inline constexpr Unary real{"real"}, imag{"imag"}, conj{"conj"}, angle{"angle"};
/// `(real, imag)`
inline constexpr Binary complex{"complex"};

// These keep the dtype of the first operand, and convert the others to it. A lower bound may be
// below its range and an upper bound above it, and a `limit` is compared exactly.
inline constexpr Binary clamp_min{"clamp_min"}, clamp_max{"clamp_max"};
/// `(x, min, max)`
inline constexpr Ternary clamp{"clamp"};
/// `(x, limit, value)` gives `value` where `x <= limit`, and `x` elsewhere.
inline constexpr Ternary threshold{"threshold"};

// These give bool.
inline constexpr Binary eq{"eq"}, ne{"ne"}, lt{"lt"}, le{"le"}, gt{"gt"}, ge{"ge"};
inline constexpr Unary isnan{"isnan"}, isinf{"isinf"}, isposinf{"isposinf"}, isneginf{"isneginf"};
inline constexpr Unary isfinite{"isfinite"}, isreal{"isreal"}, signbit{"signbit"};
inline constexpr Unary logical_not{"logical_not"};
inline constexpr Binary logical_and{"logical_and"}, logical_or{"logical_or"};
inline constexpr Binary logical_xor{"logical_xor"};

// For integers and bools.
inline constexpr Unary bitwise_not{"bitwise_not"};
inline constexpr Binary bitwise_and{"bitwise_and"}, bitwise_or{"bitwise_or"};
inline constexpr Binary bitwise_xor{"bitwise_xor"};

// For integers. A count that is negative, or not below the width, shifts every bit out.
inline constexpr Binary bitwise_left_shift{"bitwise_left_shift"};
inline constexpr Binary bitwise_right_shift{"bitwise_right_shift"};
inline constexpr Binary logical_right_shift{"logical_right_shift"}, gcd{"gcd"};

/// `(condition, a, b)`. The condition is bool, and halves stay halves.
inline constexpr Ternary where{"where"};

/// The value itself, which as an output is never a view.
inline constexpr Unary set{"set"};

// NOLINTEND(readability-identifier-naming)

/// Floats round to nearest, or towards zero to become integers; integers wrap. A complex number
/// that becomes a real one loses its imaginary part.
Value cast(const Value& x, DType dtype);
inline Tensor cast(const Tensor& x, DType dtype) { return Tensor(cast(Value(x), dtype)); }
inline Scalar cast(const Scalar& x, DType dtype) { return Scalar(cast(Value(x), dtype)); }

/// The same bits, as another dtype. One of another width rescales the last axis, as PyTorch's
/// `view` does.
Value bitcast(const Value& x, DType dtype);
inline Tensor bitcast(const Tensor& x, DType dtype) { return Tensor(bitcast(Value(x), dtype)); }
inline Scalar bitcast(const Scalar& x, DType dtype) { return Scalar(bitcast(Value(x), dtype)); }

/// These add and remove a last axis of extent 2, for the real and the imaginary part.
Tensor view_as_real(const Tensor& z);
Tensor view_as_complex(const Tensor& pairs);

}  // namespace frit::ops

namespace frit {

template <typename A, typename B>
concept OperandPair = std::invocable<ops::Binary, A, B>;

template <std::derived_from<Value> A>
A operator-(const A& a) {
  return ops::neg(a);
}

template <typename A, typename B>
  requires OperandPair<A, B>
ResultOf<A, B> operator+(const A& a, const B& b) {
  return ops::add(a, b);
}

template <typename A, typename B>
  requires OperandPair<A, B>
ResultOf<A, B> operator-(const A& a, const B& b) {
  return ops::sub(a, b);
}

template <typename A, typename B>
  requires OperandPair<A, B>
ResultOf<A, B> operator*(const A& a, const B& b) {
  return ops::mul(a, b);
}

template <typename A, typename B>
  requires OperandPair<A, B>
ResultOf<A, B> operator/(const A& a, const B& b) {
  return ops::div(a, b);
}

template <typename A, typename B>
  requires OperandPair<A, B>
ResultOf<A, B> operator%(const A& a, const B& b) {
  return ops::mod(a, b);
}

}  // namespace frit
