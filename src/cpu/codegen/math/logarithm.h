#pragma once

#include "cpu/codegen/writer.h"

namespace frit::cpu::math {

/// A positive, finite number as 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
struct Factors {
  Value k;
  Value f;
};

Factors factor(const Value& x);

/// `logarithm` where x is positive and finite; elsewhere, what every logarithm of x is.
Value with_special_logarithms(const Value& x, const Value& logarithm);

}  // namespace frit::cpu::math
