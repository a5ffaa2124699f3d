#pragma once

#include "cpu/codegen/writer.h"

// The integer operators that take more than one instruction to mean what `graph::Op` says. Only a
// zero divisor is undefined.

namespace frit::cpu::integer {

Value divide(const Value& a, const Value& b);
Value remainder(const Value& a, const Value& b);
Value power(const Value& base, const Value& exponent);
Value shift_left(const Value& a, const Value& count);
Value shift_right(const Value& a, const Value& count);
Value gcd(const Value& a, const Value& b);
Value philox(const Value& counter, const Value& stream, const Value& seed);

}  // namespace frit::cpu::integer
