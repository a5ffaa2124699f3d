#include "generate/extents.h"

#include <algorithm>
#include <cmath>

namespace frit::fuzz {
namespace {

constexpr int64_t kSmallElements = 6000;

int64_t draw_any_extent(Random& random) {
  const int roll = random.below(100);
  if (roll < 2) return 0;
  if (roll < 10) return 1;
  if (roll < 40) return random.pick({2, 2, 3, 4, 4, 6});
  if (roll < 52) return random.pick({5, 7, 11, 13, 19, 37, 61, 101, 257});
  if (roll < 62) return random.pick({10, 12, 18, 20, 30, 36, 100});
  const int64_t width = random.pick({8, 16, 32, 64});
  const int64_t multiple = width * random.pick({1, 1, 1, 2, 3, 5});
  return multiple + random.pick({-1, 0, 0, 0, 1, 2});
}

/// Shares `limit` elements among the axes, in no fixed order, so that any may be the long one.
std::vector<int64_t> draw_shape(Random& random, int rank, int64_t limit) {
  std::vector<int64_t> sizes(rank);
  for (const int axis : random.permutation(rank)) {
    sizes[axis] = draw_extent(random, limit);
    limit /= std::max<int64_t>(sizes[axis], 1);
  }
  return sizes;
}

}  // namespace

int64_t draw_extent(Random& random, int64_t limit) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (const int64_t extent = draw_any_extent(random); extent <= limit) return extent;
  }
  return random.between(1, limit);
}

std::vector<int64_t> draw_small_shape(Random& random) {
  const int rank = random.percent(2) ? 0 : random.pick({1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5});
  return draw_shape(random, rank, kSmallElements);
}

std::vector<int64_t> draw_large_shape(Random& random) {
  const int long_axes = random.pick({1, 2, 2});
  std::vector<int64_t> sizes = draw_shape(random, random.below(3), 256);
  std::ranges::replace(sizes, 0, 1);
  double elements = 1.2e5 * std::pow(8, random.fraction());
  for (const int64_t size : sizes) elements /= static_cast<double>(size);
  for (int left = long_axes; left > 0; --left) {
    auto extent = static_cast<int64_t>(std::pow(elements, 1.0 / left));
    if (extent > 256 && random.percent(60)) extent -= extent % 32;
    elements /= static_cast<double>(extent);
    sizes.insert(sizes.begin() + random.between(0, std::ssize(sizes)), extent);
  }
  return sizes;
}

PerCall vary(Random& random, int64_t extent, int call_count, int fixed_call) {
  PerCall values(call_count, extent);
  for (int call = 0; call < call_count; ++call) {
    if (call == fixed_call) continue;
    // A near miss slips through a guard that is almost right.
    values[call] = random.percent(40)
                       ? std::max<int64_t>(extent + random.pick({-16, -8, -2, -1, 1, 2}), 1)
                       : draw_extent(random, std::max<int64_t>(extent + extent / 2, 4));
  }
  return values;
}

int64_t draw_divisor(Random& random, int64_t number) {
  if (number == 0) return random.between(1, 4);
  std::vector<int64_t> divisors;
  for (int64_t low = 2; low * low <= number; ++low) {
    if (number % low == 0) divisors.insert(divisors.end(), {low, number / low});
  }
  return divisors.empty() ? random.pick<int64_t>({1, number}) : random.pick(divisors);
}

}  // namespace frit::fuzz
