#pragma once

#include <limits>

#include "api/builder/builder.h"

/// The elementwise operators that take more than one primitive. Their operands are already promoted
/// and broadcast. NaN, infinities and signed zeros come out as in PyTorch.
namespace frit::api::formulas {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A small constant exponent costs multiplications or a square root.
Wire pow(Wire base, Wire exponent);
Wire floor_divide(Wire a, Wire b);
Wire remainder(Wire a, Wire b);

/// These four convert their other operands to the dtype of `x` themselves.
Wire clamp_min(Wire x, Wire low);
Wire clamp_max(Wire x, Wire high);
Wire clamp(Wire x, Wire low, Wire high);
Wire threshold(Wire x, Wire limit, Wire value);

Wire lerp(Wire start, Wire end, Wire weight);
Wire rsqrt(Wire x);
/// Of a complex number, its direction.
Wire sign(Wire x);
Wire copysign(Wire magnitude, Wire sign);
Wire frac(Wire x);
Wire logical_right_shift(Wire x, Wire count);

/// Each of these three costs one exponential and one division.
Wire sigmoid(Wire x);
Wire silu(Wire x);
Wire gelu_tanh(Wire x);
Wire gelu(Wire x);

Wire isinf(Wire x);
Wire isposinf(Wire x);
Wire isneginf(Wire x);
Wire isfinite(Wire x);
Wire isreal(Wire x);
Wire signbit(Wire x);

Wire real(Wire x);
Wire imag(Wire x);
Wire conj(Wire x);
Wire angle(Wire x);
Wire from_parts(Wire re, Wire im);

}  // namespace frit::api::formulas
