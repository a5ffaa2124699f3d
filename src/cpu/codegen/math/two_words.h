#pragma once

#include "cpu/codegen/math/floats.h"

namespace frit::cpu::math {

/// An unevaluated sum, with twice the digits of a float.
struct TwoWords {
  Value high;
  Value low;
};

inline TwoWords exact_product(const Value& a, const Operand& b) {
  const Value high = a * b;
  return {high, fma(a, b, -high)};
}

/// Exact if `larger` is zero, or no smaller in magnitude than `smaller`.
inline TwoWords exact_sum(const Value& larger, const Value& smaller) {
  const Value high = larger + smaller;
  return {high, smaller - (high - larger)};
}

/// e^(high + low), where `low` is no more than a few units in the last place of `high`. It is off
/// by under half a unit before its last rounding, so an exact result that a float holds is found.
Value exp_of_sum(const Value& high, const Value& low);

}  // namespace frit::cpu::math
