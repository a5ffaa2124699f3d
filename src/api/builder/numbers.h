#pragma once

#include <cstdint>
#include <string_view>

#include "api/builder/builder.h"
#include "graph/op.h"

// Where a number meets a dtype that the user did not cast it to. It may be rounded to a floating
// dtype's precision, but it never wraps, loses a fraction, or becomes an infinity.
//
// A `role` says what the number is for: "the fill value".

namespace frit::api {

bool fits(const Number& number, DType dtype);
/// Raises an error, which starts with `name`, unless it fits.
void require_fit(std::string_view name, std::string_view role, const Number& number, DType dtype);

/// Raises an error, now or before a call runs, if `x` is a scalar that does not fit `dtype`.
void require_fit(Wire x, DType dtype, std::string_view role);
/// That, and then `cast`.
Wire checked_cast(Wire x, DType dtype, std::string_view role);

enum class Bound : uint8_t { Lower, Upper };

/// The same for a bound, which may also be below the range of `dtype` if lower, or above it if
/// upper. It then bounds nothing, as the 256 in `clamp(x, 0, 256)` on uint8.
Wire bound_as(Wire x, Bound kind, DType dtype, std::string_view role);

/// The comparison `op` of `a` and `b`, done in `dtype`. If either has rank 0 it is exact, except
/// that a float is first rounded to a floating `dtype`'s precision, so that `x == 0.1` can hold.
Wire compare(graph::Op op, Wire a, Wire b, DType dtype);

}  // namespace frit::api
