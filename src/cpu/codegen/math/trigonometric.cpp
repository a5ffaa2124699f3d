#include <array>
#include <numbers>

#include "cpu/codegen/control.h"
#include "cpu/codegen/math/coefficients.h"
#include "cpu/codegen/math/math.h"

namespace frit::cpu::math {
namespace {

/// sin(a + quarter_turns pi / 2), for a >= 0. Nearly all of it is the same for any `quarter_turns`,
/// so a kernel that takes the sine and the cosine of one angle does that work once.
Value turned_sin(const Value& a, int quarter_turns) {
  const Whole n = nearest_whole(a, 2 * std::numbers::inv_pi);
  Value r = a;
  for (const double word : kHalfPi.of(a)) r = fma(n.real, -word, r);
  const Value square = r * r;
  const Value cube = square * r;
  const Value sin_r = fma(cube, polynomial(square, kSin), r);
  const Value cos_r = fma(square, polynomial(square, kCos), 1);

  // Round the circle, the quadrants give sin(r), cos(r), -sin(r) and -cos(r).
  const Value quadrant = n.biased_bits + quarter_turns;
  const Value magnitude = select((quadrant & 1) != 0, cos_r, sin_r);
  return flip_sign(magnitude, quadrant << (8 * size_of(a.type.dtype) - 2));
}

/// Three words of pi / 2 reduce only so large an argument; the C library takes the rest.
Value unless_huge(const Value& x, const Value& result, std::string_view function) {
  return unless_rare(result, abs(x) > for_dtype(x, 0x1p20, 0x1p40),
                     [&] { return call_library(function, std::array{x}); });
}

}  // namespace

/// Within 2 ULP. Odd, and never beyond 1.
Value sin(const Value& x) {
  const Value of_magnitude = turned_sin(abs(x), 0);
  return unless_huge(x, flip_sign(of_magnitude, bits_of(x)), "sin");
}

/// Within 2 ULP. Even, and never beyond 1.
Value cos(const Value& x) { return unless_huge(x, turned_sin(abs(x), 1), "cos"); }

}  // namespace frit::cpu::math
