#pragma once

#include "generate/builder.h"

namespace frit::fuzz {

/// `x`, which has an axis, after a few iterations of a loop. Any other tensors that the loop
/// carries go into the pool.
Value carry_through_a_loop(Builder& builder, Value x);

}  // namespace frit::fuzz
