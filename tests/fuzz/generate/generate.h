#pragma once

#include <cstdint>

#include "case.h"

namespace frit::fuzz {

/// A random, valid case, which depends on `seed` and on the kind of `device` alone.
Case generate_case(uint64_t seed, Device device = {});

}  // namespace frit::fuzz
