#include "api/builder/numbers.h"

#include <cmath>
#include <optional>
#include <string>

#include "api/builder/complex/complex.h"
#include "api/builder/formulas.h"
#include "api/builder/primitives.h"
#include "api/builder/promotion.h"
#include "support/fail.h"
#include "support/float8.h"

namespace frit::api {
namespace {

/// The least and the greatest finite values of a dtype.
struct Range {
  Number lowest;
  Number highest;
};

Range range_of(DType dtype) {
  if (is_float8(dtype)) {
    const double largest = as_double(Literal{dtype, Float8Format::of(dtype).largest_code}.number());
    return {-largest, largest};
  }
  // No `Number` is the greatest uint64, which rounds to this.
  if (dtype == DType::UInt64) return {int64_t{0}, 0x1p64};
  Literal lowest = graph::identity(Op::Max, part_dtype(dtype));
  Literal highest = graph::identity(Op::Min, part_dtype(dtype));
  if (is_inexact(dtype)) {
    // One step in from each infinity.
    --lowest.bits;
    --highest.bits;
  }
  return {lowest.number(), highest.number()};
}

/// Whether every value of `from` fits `to`.
bool always_fits(DType from, DType to) {
  if (from == to) return true;
  const auto [lowest, highest] = range_of(from);
  return (is_inexact(to) || !is_inexact(from)) && fits(lowest, to) && fits(highest, to);
}

/// A floating `dtype` holds every integer up to this.
double exact_integers(DType dtype) { return std::ldexp(1.0, significant_bits(dtype)); }

/// `cast`, but what is beyond the range of an integer dtype becomes the nearest end of it.
Wire saturating_cast(Wire x, DType dtype) {
  if (is_inexact(dtype) || always_fits(x.dtype(), dtype)) return cast(x, dtype);
  const auto [lowest, highest] = range_of(dtype);
  const auto end = [&](Op combiner) {
    return x.builder->add(graph::Constant{graph::identity(combiner, dtype)});
  };
  if (const std::optional<double> real = x.as_real()) {
    if (*real >= as_double(highest)) return end(Op::Min);
    return *real <= as_double(lowest) ? end(Op::Max) : cast(x, dtype);
  }
  const Wire wide = cast(x, widened(x.dtype()));
  Wire result = cast(x, dtype);
  if (fits(lowest, wide.dtype())) {
    result = where(wide <= constant_like(wide, lowest), end(Op::Max), result);
  }
  if (fits(highest, wide.dtype())) {
    result = where(wide >= constant_like(wide, highest), end(Op::Min), result);
  }
  return result;
}

/// Whether converting `x` to `dtype` could make it equal to an `other` that it differs from.
bool may_tie(Wire x, Wire other, DType dtype) {
  const std::optional<Number> number = x.as_constant();
  if (!is_floating(dtype) || is_floating(x.dtype())) {
    if (is_floating(dtype) && x.rank() > 0) return false;
    return number ? !fits(*number, dtype) : !always_fits(x.dtype(), dtype);
  }
  const auto is_small = [&](Wire y) {
    const std::optional<double> real = y.as_real();
    return real && std::abs(*real) < exact_integers(dtype);
  };
  return (x.rank() == 0 || other.rank() == 0) && !is_small(x) && !is_small(other) &&
         as_double(range_of(x.dtype()).highest) > exact_integers(dtype);
}

/// Has the sign of `x - converted`, but is 0 where a float was only rounded.
Wire residue(Wire x, Wire converted) {
  if (x.dtype() == DType::UInt64 && !is_floating(converted.dtype()))
    return cast(x > cast(converted, DType::UInt64), DType::Int64);
  if (!is_floating(converted.dtype())) return cast(x, DType::Int64) - cast(converted, DType::Int64);
  const Wire is_infinite = formulas::isinf(converted);
  if (is_floating(x.dtype())) {
    const Wire overflowed = is_infinite & formulas::isfinite(cast(x, widened(x.dtype())));
    return where(overflowed, -converted, constant_like(converted, 0));
  }
  // An int64 that rounds up to 2^63 is cast back to -2^63, which is the same modulo 2^64.
  const Wire difference = cast(x, DType::Int64) - cast(converted, DType::Int64);
  return where(is_infinite, -converted, cast(difference, converted.dtype()));
}

}  // namespace

bool fits(const Number& number, DType dtype) {
  const double given = as_double(number);
  // It saturates, where the other floats overflow.
  if (dtype == DType::Float8E4M3FN) return !(std::abs(given) > as_double(range_of(dtype).highest));
  const Literal converted = Literal::of(number, part_dtype(dtype));
  const double real = as_double(converted.cast(DType::Float64).number());
  // Below int64, any value that the dtype holds is exact as a double.
  return is_inexact(dtype) ? !std::isinf(real) || std::isinf(given) : real == given;
}

void require_fit(std::string_view name, std::string_view role, const Number& number, DType dtype) {
  if (fits(number, dtype)) return;
  const auto text = [](const Number& x) { return to_string(Literal::of(x, natural_dtype(x))); };
  const auto [lowest, highest] = range_of(dtype);
  const std::string top = dtype == DType::UInt64 ? "2^64 - 1" : text(highest);
  fail(
      "{}: {} is {}, which does not fit {} ({} to {}); use a dtype that holds it, or convert it "
      "with cast",
      name, role, text(number), dtype, text(lowest), top);
}

void require_fit(Wire x, DType dtype, std::string_view role) {
  if (is_complex(x.dtype()) && is_complex(dtype) && x.rank() == 0) {
    const Complex z = parts_of(x);
    for (const Wire part : {z.re, z.im}) require_fit(part, dtype, role);
  }
  if (!x.is_scalar() || always_fits(x.dtype(), dtype)) return;
  x.builder->require(
      {x}, [name = std::string(x.builder->name()), role = std::string(role),
            dtype](std::span<const Number> values) { require_fit(name, role, values[0], dtype); });
}

Wire checked_cast(Wire x, DType dtype, std::string_view role) {
  require_fit(x, dtype, role);
  return cast(x, dtype);
}

Wire bound_as(Wire x, Bound kind, DType dtype, std::string_view role) {
  if (x.is_scalar() && !always_fits(x.dtype(), dtype)) {
    x.builder->require({x}, [name = std::string(x.builder->name()), role = std::string(role), kind,
                             dtype](std::span<const Number> values) {
      const auto [lowest, highest] = range_of(dtype);
      const double bound = as_double(values[0]);
      const bool has_no_effect =
          kind == Bound::Lower ? bound <= as_double(lowest) : bound >= as_double(highest);
      if (!has_no_effect) require_fit(name, role, values[0], dtype);
    });
  }
  return saturating_cast(x, dtype);
}

// No value of `dtype` lies between a number and what it converts to. So the converted operands
// decide, unless they are equal, and then what the conversion dropped does.
//
//   uint8 x > 300    is    x == 255 ? 0 > 300 - 255 : x > 255
Wire compare(Op op, Wire a, Wire b, DType dtype) {
  if (is_complex(dtype)) return binary(op, cast(a, dtype), cast(b, dtype));
  // Rounding a number to so few digits would make most comparisons with it wrong.
  if (is_float8(dtype)) dtype = DType::Float32;
  const auto converted = [&](Wire x) { return cast(saturating_cast(x, dtype), widened(dtype)); };
  const Wire left = converted(a);
  const Wire right = converted(b);
  const Wire plain = binary(op, left, right);
  if (may_tie(a, b, dtype)) {
    return where(equal(left, right), binary(op, residue(a, left), int64_t{0}), plain);
  }
  if (may_tie(b, a, dtype)) {
    return where(equal(left, right), binary(op, int64_t{0}, residue(b, right)), plain);
  }
  return plain;
}

}  // namespace frit::api
