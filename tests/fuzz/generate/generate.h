#pragma once

#include <cstdint>

#include "case.h"

namespace frit::fuzz {

/// A random, valid case, which depends on `seed` alone.
Case generate_case(uint64_t seed);

}  // namespace frit::fuzz
