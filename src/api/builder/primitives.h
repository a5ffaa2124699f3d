#pragma once

#include <concepts>
#include <limits>

#include "api/builder/builder.h"
#include "graph/op.h"

// The graph's elementwise primitives as C++ operators, so that formulas read as formulas. Nothing
// here promotes or broadcasts. A number takes the dtype of the other operand.

namespace frit::api {

using graph::Op;

/// Of a signed dtype.
inline int64_t largest(DType integer) {
  return std::numeric_limits<int64_t>::max() >> (64 - 8 * size_of(integer));
}

/// Adds no node if `x` has that dtype already, and folds a constant. It refuses to drop an
/// imaginary part, so an operator for real numbers need not test for one.
Wire cast(Wire x, DType dtype);

/// A dtype of another width rescales the last axis.
Wire bitcast(Wire x, DType dtype);

inline Wire where(Wire condition, Wire a, Wire b) {
  return a.builder->add(graph::Elementwise{Op::Where}, {condition, a, b});
}

/// A scalar of the dtype of `x`.
inline Wire constant_like(Wire x, Number number) { return x.builder->constant(number, x.dtype()); }

inline Wire unary(Op op, Wire x) { return x.builder->add(graph::Elementwise{op}, {x}); }
inline Wire binary(Op op, Wire a, Wire b) { return a.builder->add(graph::Elementwise{op}, {a, b}); }
inline Wire binary(Op op, Wire a, Number b) { return binary(op, a, constant_like(a, b)); }
inline Wire binary(Op op, Number a, Wire b) { return binary(op, constant_like(b, a), b); }

template <typename T>
concept WireOrNumber = std::same_as<T, Wire> || std::same_as<T, int> || std::same_as<T, double>;

inline Wire operator-(Wire x) { return unary(Op::Neg, x); }
inline Wire operator!(Wire x) { return unary(Op::Not, x); }
Wire operator+(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Add, a, b); }
Wire operator-(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Sub, a, b); }
Wire operator*(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Mul, a, b); }
Wire operator/(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Div, a, b); }
Wire operator%(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Rem, a, b); }
Wire operator&(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::And, a, b); }
Wire operator|(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Or, a, b); }
Wire operator>>(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::ShiftRight, a, b); }
Wire operator<(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Lt, a, b); }
Wire operator<=(WireOrNumber auto a, WireOrNumber auto b) { return binary(Op::Le, a, b); }
Wire operator>(WireOrNumber auto a, WireOrNumber auto b) { return b < a; }
Wire operator>=(WireOrNumber auto a, WireOrNumber auto b) { return b <= a; }
Wire equal(Wire a, WireOrNumber auto b) { return binary(Op::Eq, a, b); }
Wire unequal(Wire a, WireOrNumber auto b) { return binary(Op::Ne, a, b); }

}  // namespace frit::api
