#pragma once

#include "generate/builder.h"

namespace frit::fuzz {

/// `base`, with a slice of it replaced, at starts of any kind. `x` is the update if it fits.
Value update_a_slice(Builder& builder, Value base, Value x);

}  // namespace frit::fuzz
