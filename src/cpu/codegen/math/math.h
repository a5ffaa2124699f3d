#pragma once

#include "cpu/codegen/writer.h"

// Vector maths on float32 and float64, written inline, for machines with a fused multiply-add.
//
// NaN, infinities, signed zeros and subnormals are as in C. The inline code gives one result on
// every such machine and for any number of lanes. Each definition states its bound in ULP: units in
// the last place of the exact result.

namespace frit::cpu::math {

Value exp(const Value& x);
Value exp2(const Value& x);
Value expm1(const Value& x);
Value tanh(const Value& x);
Value erf(const Value& x);

Value log(const Value& x);
Value log2(const Value& x);
Value log10(const Value& x);
Value log1p(const Value& x);

Value pow(const Value& x, const Value& y);

Value sin(const Value& x);
Value cos(const Value& x);

}  // namespace frit::cpu::math
