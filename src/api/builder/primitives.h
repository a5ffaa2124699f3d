#pragma once

#include <concepts>

#include "api/builder/builder.h"
#include "graph/op.h"

// The graph's elementwise primitives as C++ operators, so that formulas read as formulas. Nothing
// here promotes or broadcasts. A number takes the dtype of the other operand.

namespace frit::api {

int64_t largest(DType integer);

/// Adds no node if `x` has that dtype already, and folds a constant.
Wire cast(Wire x, DType dtype);
Wire bitcast(Wire x, DType dtype);
Wire where(Wire condition, Wire a, Wire b);

/// A scalar of the dtype of `x`.
Wire constant_like(Wire x, Number number);

Wire unary(graph::Op op, Wire x);
Wire binary(graph::Op op, Wire a, Wire b);
inline Wire binary(graph::Op op, Wire a, Number b) { return binary(op, a, constant_like(a, b)); }
inline Wire binary(graph::Op op, Number a, Wire b) { return binary(op, constant_like(b, a), b); }

template <typename T>
concept Term = std::same_as<T, Wire> || std::same_as<T, int> || std::same_as<T, double>;

inline Wire operator-(Wire x) { return unary(graph::Op::Neg, x); }
Wire operator+(Term auto a, Term auto b) { return binary(graph::Op::Add, a, b); }
Wire operator-(Term auto a, Term auto b) { return binary(graph::Op::Sub, a, b); }
Wire operator*(Term auto a, Term auto b) { return binary(graph::Op::Mul, a, b); }
Wire operator/(Term auto a, Term auto b) { return binary(graph::Op::Div, a, b); }
Wire operator%(Term auto a, Term auto b) { return binary(graph::Op::Rem, a, b); }
Wire operator&(Term auto a, Term auto b) { return binary(graph::Op::And, a, b); }
Wire operator>>(Term auto a, Term auto b) { return binary(graph::Op::ShiftRight, a, b); }
Wire operator<(Term auto a, Term auto b) { return binary(graph::Op::Lt, a, b); }
Wire operator<=(Term auto a, Term auto b) { return binary(graph::Op::Le, a, b); }
Wire operator>(Term auto a, Term auto b) { return b < a; }
Wire operator>=(Term auto a, Term auto b) { return b <= a; }
Wire equal(Wire a, Term auto b) { return binary(graph::Op::Eq, a, b); }
Wire unequal(Wire a, Term auto b) { return binary(graph::Op::Ne, a, b); }

}  // namespace frit::api
