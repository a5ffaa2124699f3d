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
Value sinh(const Value& x);
Value cosh(const Value& x);
Value tanh(const Value& x);
Value erf(const Value& x);
Value erfc(const Value& x);

Value log(const Value& x);
Value log2(const Value& x);
Value log10(const Value& x);
Value log1p(const Value& x);
Value asinh(const Value& x);
Value acosh(const Value& x);
Value atanh(const Value& x);
Value lgamma(const Value& x);
Value pow(const Value& x, const Value& y);

Value sin(const Value& x);
Value cos(const Value& x);
Value tan(const Value& x);
Value asin(const Value& x);
Value acos(const Value& x);
Value atan(const Value& x);
Value atan2(const Value& y, const Value& x);

Value fmod(const Value& x, const Value& y);

}  // namespace frit::cpu::math
