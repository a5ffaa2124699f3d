#pragma once

#include <cstdint>
#include <vector>

#include "symbolic/formulas.h"
#include "symbolic/rewrite.h"
#include "symbolic/scope.h"

// Checks by brute force: every small call that the guards admit, and every iteration of its loops.

namespace frit::sym {

/// The calls of three parameters from `low` to `high` that `guards` admit, with the derived ones.
inline std::vector<std::vector<int64_t>> admitted_calls(const Guards& guards, int low, int high) {
  std::vector<std::vector<int64_t>> calls;
  for (int64_t a = low; a <= high; ++a) {
    for (int64_t b = low; b <= high; ++b) {
      for (int64_t c = low; c <= high; ++c) {
        std::vector<int64_t> call = {a, b, c};
        if (guards.admit(call)) calls.push_back(call);
      }
    }
  }
  return calls;
}

/// The values of s0, s1 and s2, and then of i0, i1 and so on.
using Point = std::vector<int64_t>;

/// `expr` in a form that `evaluate` takes with a `Point`.
inline Expr over_points(const Expr& expr) {
  Substitution as_parameters;
  for (int loop = 0; loop < 3; ++loop) {
    as_parameters.set(loop_symbol(loop), parameter_symbol(3 + loop));
  }
  return as_parameters(expr);
}

/// Where the code in `scope` can run, for parameters from 1 to 3.
inline std::vector<Point> points_in(const Scope& scope) {
  std::vector<Point> points = admitted_calls(scope.assumptions().guards(), 1, 3);
  for (const LoopRange& loop : scope.loops()) {
    const Expr begin = over_points(loop.begin);
    const Expr end = over_points(loop.end);
    std::vector<Point> iterations;
    for (const Point& outer : points) {
      for (int64_t i = evaluate(begin, outer); i < evaluate(end, outer); ++i) {
        iterations.emplace_back(outer).push_back(i);
      }
    }
    points = std::move(iterations);
  }
  for (const Expr& fact : scope.facts()) {
    const Expr test = over_points(fact);
    std::erase_if(points, [&](const Point& point) { return evaluate(test, point) < 0; });
  }
  return points;
}

/// Random loop nests over i0 and i1, and index arithmetic inside them.
class Nests {
 public:
  explicit Nests(unsigned seed)
      : engine_(seed), assumptions_({between(1, 3), between(1, 3), between(1, 3)}) {}

  Scope scope() {
    const Expr i0 = loop_symbol(0);
    const Expr begin = between(0, 3) == 0 ? i0 : 0;
    const Scope loops = Scope(assumptions_)
                            .with_loop({loop_symbol(0), 0, extent()})
                            .with_loop({loop_symbol(1), begin, begin + extent()});
    return between(0, 2) == 0 ? loops.with_fact(index(1)) : loops;
  }

  /// Positive, and the same in every iteration.
  Expr extent() {
    const Expr parameter = parameter_symbol(static_cast<int>(between(0, 2)));
    return between(0, 1) == 0 ? between(1, 6) : parameter * between(1, 2);
  }

  Expr index(int depth) {
    if (depth == 0) return loop_symbol(static_cast<int>(between(0, 1)));
    const Expr a = index(depth - 1);
    const Expr b = index(static_cast<int>(between(0, depth - 1)));
    const Expr n = extent();
    const std::array choices = {a * n + b,       a + n,     a - n,     n - a,    a - b,
                                floor_div(a, n), mod(a, n), min(a, b), max(a, n)};
    return choices[engine_() % choices.size()];
  }

 private:
  int64_t between(int low, int high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

  std::mt19937 engine_;
  Assumptions assumptions_;
};

}  // namespace frit::sym
