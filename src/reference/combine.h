#pragma once

#include <algorithm>
#include <concepts>

#include "graph/op.h"
#include "reference/scalar.h"
#include "support/fail.h"

namespace frit::reference {

/// One step of a reduction, a scan or a scatter.
template <typename T>
T combine(graph::Op combiner, T a, T b) {
  using enum graph::Op;
  if constexpr (std::floating_point<T>) {
    switch (combiner) {
      case Add: return a + b;
      case Mul: return a * b;
      case Min: return minimum(a, b);
      case Max: return maximum(a, b);
      default: break;
    }
  } else if constexpr (std::integral<T>) {
    switch (combiner) {
      case Add: return static_cast<T>(wrapping(a) + wrapping(b));
      case Mul: return static_cast<T>(wrapping(a) * wrapping(b));
      case Min: return std::min(a, b);
      case Max: return std::max(a, b);
      case And: return static_cast<T>(a & b);
      case Or: return static_cast<T>(a | b);
      default: break;
    }
  }
  unreachable();
}

}  // namespace frit::reference
