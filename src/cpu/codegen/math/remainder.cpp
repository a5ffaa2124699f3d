#include <array>
#include <cmath>

#include "cpu/codegen/control.h"
#include "cpu/codegen/math/floats.h"
#include "cpu/codegen/math/math.h"

namespace frit::cpu::math {

/// Exact.
Value fmod(const Value& x, const Value& y) {
  const Value a = abs(x);
  const Value b = abs(y);
  // While floats hold every whole number, rounding makes this at most 1 too large. The remainder is
  // a float either way, so the multiply-add rounds nothing.
  const Value quotient = intrinsic("trunc", {a / b});
  const Value rest = fma(-quotient, b, a);
  const Value result = copy_sign(select(rest < 0, rest + b, rest), x);
  const Value is_inexact = quotient >= std::ldexp(1, format_of(x).fraction_bits);
  return unless_rare(result, is_inexact | (b == kInfinity),
                     [&] { return call_library("fmod", std::array{x, y}); });
}

}  // namespace frit::cpu::math
