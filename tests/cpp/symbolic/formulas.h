#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <ostream>
#include <random>

#include "symbolic/expr.h"

namespace frit::sym {

inline void PrintTo(const Expr& expr, std::ostream* stream) { *stream << to_string(expr); }

inline Symbol parameter_symbol(int index) { return {Symbol::Role::Parameter, index}; }
inline Symbol loop_symbol(int index) { return {Symbol::Role::Loop, index}; }

/// An expression, and its value as plain arithmetic gives it.
struct Formula {
  Expr expr;
  int64_t value;
};

/// Random formulas over s0, s1 and s2, which have random values.
class Formulas {
 public:
  explicit Formulas(unsigned seed) : engine_(seed) {
    for (int64_t& value : parameters_) value = between(-6, 9);
  }

  std::span<const int64_t> parameters() const { return parameters_; }

  /// Uses every factory.
  Formula any(int depth) { return draw(depth, /*kinds=*/9); }
  /// Uses only `+`, `-` and `*`.
  Expr polynomial(int depth) { return draw(depth, /*kinds=*/3).expr; }

 private:
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }

  Formula leaf() {
    const int index = between(0, 4);
    if (index < std::ssize(parameters_)) return {parameter_symbol(index), parameters_[index]};
    const int64_t constant = between(-4, 8);
    return {constant, constant};
  }

  Formula draw(int depth, int kinds) {
    if (depth == 0) return leaf();
    const auto [a, x] = draw(depth - 1, kinds);
    const auto [b, y] = draw(between(0, depth - 1), kinds);
    const int kind = between(1, kinds);
    if (kind == 1) return {a + b, x + y};
    if (kind == 2) return {a - b, x - y};
    if (kind == 3) return {a * b, x * y};
    if (kind == 4) return {min(a, b), std::min(x, y)};
    if (kind == 5) return {max(a, b), std::max(x, y)};
    if (kind == 6) return {stretch(a, b), x == 1 ? y : x};
    if (kind == 7 || y == 0) return {if_negative(a, b, -a), x < 0 ? y : -x};
    const auto quotient = static_cast<int64_t>(std::floor(static_cast<double>(x) / y));
    return kind == 8 ? Formula{floor_div(a, b), quotient} : Formula{mod(a, b), x - y * quotient};
  }

  std::mt19937 engine_;
  std::array<int64_t, 3> parameters_{};
};

}  // namespace frit::sym
