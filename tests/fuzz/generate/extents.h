#pragma once

#include <cstdint>
#include <vector>

#include "random.h"

namespace frit::fuzz {

/// An integer's value in each of a case's calls.
using PerCall = std::vector<int64_t>;

/// An extent of at most `limit`, which is positive. Favours those where loops go wrong: 0, 1,
/// primes, and the neighbours and multiples of vector widths.
int64_t draw_extent(Random& random, int64_t limit);

/// A shape of a few thousand elements at most.
std::vector<int64_t> draw_small_shape(Random& random);

/// A shape of 10^5 to 10^6 elements, which takes threads and tiles.
std::vector<int64_t> draw_large_shape(Random& random);

/// `extent` in one of the calls, and in the others something not much larger.
PerCall vary(Random& random, int64_t extent, int call_count, int fixed_call);

/// A positive divisor of `number`, other than 1 and itself if it has one.
int64_t draw_divisor(Random& random, int64_t number);

}  // namespace frit::fuzz
