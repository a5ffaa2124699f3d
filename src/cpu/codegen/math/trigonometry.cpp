// The trigonometric functions, and their inverses.

#include <array>
#include <numbers>
#include <string_view>

#include "cpu/codegen/control.h"
#include "cpu/codegen/convert.h"
#include "cpu/codegen/math/coefficients.h"
#include "cpu/codegen/math/math.h"

namespace frit::cpu::math {
namespace {

/// An angle a >= 0 as n pi / 2 + r. A kernel that takes several functions of it does this once.
struct Reduced {
  /// n, in the low bits.
  Value quadrant;
  Value sin_r;
  Value cos_r;
};

Reduced reduce(const Value& a) {
  const Whole n = nearest_whole(a, 2 * std::numbers::inv_pi);
  Value r = a;
  for (const double word : kHalfPi.of(a)) r = fma(n.real, -word, r);
  const Value square = r * r;
  const Value cube = square * r;
  const Value sin_r = fma(cube, polynomial(square, kSin), r);
  return {n.biased_bits, sin_r, fma(square, polynomial(square, kCos), 1)};
}

/// sin(a + quadrants pi / 2), for a >= 0.
Value shifted_sin(const Value& a, int quadrants) {
  const Reduced angle = reduce(a);
  // The four quadrants give sin(r), cos(r), -sin(r) and -cos(r).
  const Value quadrant = angle.quadrant + quadrants;
  const Value magnitude = select((quadrant & 1) != 0, angle.cos_r, angle.sin_r);
  return flip_sign(magnitude, quadrant << (bits_in(a) - 2));
}

Value moderate_sin(const Value& x) { return flip_sign(shifted_sin(abs(x), 0), bits_of(x)); }

Value moderate_cos(const Value& x) { return shifted_sin(abs(x), 1); }

Value moderate_tan(const Value& x) {
  const auto [quadrant, sin_r, cos_r] = reduce(abs(x));
  const Value is_odd = (quadrant & 1) != 0;
  const Value numerator = select(is_odd, cos_r, sin_r);
  const Value ratio = numerator / select(is_odd, sin_r, cos_r);
  return flip_sign(ratio, bits_of(x) ^ (quadrant << (bits_in(x) - 1)));
}

/// Three words of pi / 2 reduce only so large an argument. A larger float32 is reduced as a
/// float64, and a larger float64 by the C library's function `name`.
Value at_any_size(const Value& x, Value (*moderate)(const Value&), std::string_view name) {
  const Value usual = moderate(x);
  return unless_rare(usual, abs(x) > for_dtype(x, 0x1p20, 0x1p40), [&] {
    if (x.type.dtype == DType::Float64) return call_library(name, std::array{x});
    const auto widened = [&](const Values& part) {
      return convert(at_any_size(convert(part[0], DType::Float64), moderate, name), DType::Float32);
    };
    // A register at a time, since this code adds to the compile time of every sine.
    return for_each_lane(std::array{x}, widened, x.writer->machine().target.vector_bytes / 8);
  });
}

/// `quadrants` pi / 2 + `angle`
Value turned(const Value& quadrants, const Value& angle) {
  const std::span<const double> words = kHalfPi.of(angle);
  return fma(quadrants, words[0], fma(quadrants, words[1], angle));
}

/// For a in [0, 1]: asin(a) up to 1/2, and beyond that acos(a), which is 2 asin(sqrt((1 - a) / 2)).
Value smaller_arc(const Value& a, const Value& is_far) {
  const Value near_square = a * a;
  const Value square = select(is_far, fma(a, -0.5, 0.5), near_square);
  const Value r = select(is_far, 2 * square_root(square), a);
  return fma(square * r, polynomial(square, kAsin), r);
}

/// For r in [0, 1].
Value reduced_atan(const Value& r) {
  const Value square = r * r;
  const Value cube = square * r;
  return fma(cube, polynomial(square, kAtan), r);
}

}  // namespace

/// Within 2 ULP. Odd, and never beyond 1.
Value sin(const Value& x) { return at_any_size(x, moderate_sin, "sin"); }

/// Within 2 ULP. Even, and never beyond 1.
Value cos(const Value& x) { return at_any_size(x, moderate_cos, "cos"); }

/// Within 4 ULP. Odd.
Value tan(const Value& x) { return at_any_size(x, moderate_tan, "tan"); }

/// Within 2.5 ULP. Odd.
Value asin(const Value& x) {
  const Value is_far = abs(x) > 0.5;
  const Value arc = smaller_arc(abs(x), is_far);
  return copy_sign(select(is_far, turned(Operand(1).like(x), -arc), arc), x);
}

/// Within 1.5 ULP.
Value acos(const Value& x) {
  const Value is_far = abs(x) > 0.5;
  const Value arc = copy_sign(smaller_arc(abs(x), is_far), x);
  const Value quadrants = select(is_far, 2 * one_where(x < 0, x), 1);
  return turned(quadrants, select(is_far, arc, -arc));
}

/// Within 2 ULP. Odd.
Value atan(const Value& x) {
  const Value a = abs(x);
  const Value is_steep = a > 1;
  const Value arc = reduced_atan(select(is_steep, 1 / a, a));
  return copy_sign(select(is_steep, turned(Operand(1).like(x), -arc), arc), x);
}

/// Within 2.5 ULP.
Value atan2(const Value& y, const Value& x) {
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value is_steep = rise > run;
  const Value smaller = select(is_steep, run, rise);
  const Value slope = smaller / select(is_steep, rise, run);
  // Two zeros lie on the x axis, and two infinities on a diagonal.
  const Value arc = reduced_atan(select(rise == run, one_where(run != 0, x), slope));

  const Value is_left = bits_of(x) < 0;
  const Value quadrants = select(is_steep, 1, 2 * one_where(is_left, x));
  return copy_sign(turned(quadrants, select(is_steep ^ is_left, -arc, arc)), y);
}

}  // namespace frit::cpu::math
