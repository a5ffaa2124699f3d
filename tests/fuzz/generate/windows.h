#pragma once

#include "generate/builder.h"

namespace frit::fuzz {

/// `base`, with a slice of it replaced, at starts of any kind. `x` is the update if it fits.
Value update_a_slice(Builder& builder, Value base, Value x);

/// `x`, after a few trips of a loop that moves its elements about.
Value carry_through_a_loop(Builder& builder, Value x);

}  // namespace frit::fuzz
