#pragma once

#include "api/builder/builder.h"

/// The inverse error functions, of float32 or float64. The relative error is below 1e-14 in
/// float64, and in float32 below 6e-7 for `erfinv` and 2e-7 for `erfcinv`.
namespace frit::api::formulas {

/// NaN outside [-1, 1].
Wire erfinv(Wire x);

/// NaN outside [0, 2].
Wire erfcinv(Wire x);

}  // namespace frit::api::formulas
