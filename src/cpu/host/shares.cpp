#include "cpu/host/shares.h"

#include <algorithm>

#include "support/inline_buffer.h"

namespace frit::cpu {
namespace {

/// With this many units each, shares differ by a few percent at most.
constexpr int64_t kUnitsPerShare = 32;

}  // namespace

void for_each_box(std::span<const int64_t> extents, int share, int share_count,
                  const std::function<void(const int64_t*)>& run) {
  // Only as many loops are divided as it takes; the rest stay whole.
  size_t divided = 0;
  int64_t units = 1;
  while (divided < extents.size() && units < kUnitsPerShare * share_count) {
    units *= extents[divided++];
  }
  const auto start_of = [&](int k) {
    return units / share_count * k + std::min<int64_t>(k, units % share_count);
  };

  const InlineBuffer<int64_t> bounds(2 * extents.size());
  const int64_t end = start_of(share + 1);
  for (int64_t position = start_of(share); position < end;) {
    // The box is one iteration of the outer loops, a range of one loop, and all of those inside.
    int64_t covered = 0;
    int64_t stride = units;
    for (size_t loop = 0; loop < extents.size(); ++loop) {
      int64_t first = 0;
      int64_t count = extents[loop];
      if (covered == 0) {
        stride /= extents[loop];
        first = position / stride % extents[loop];
        const int64_t whole = position % stride == 0 ? (end - position) / stride : 0;
        count = std::clamp<int64_t>(whole, 1, extents[loop] - first);
        covered = whole > 0 ? count * stride : 0;
      }
      bounds[2 * loop] = first;
      bounds[2 * loop + 1] = first + count;
    }
    run(bounds.span().data());
    position += std::max<int64_t>(covered, 1);
  }
}

}  // namespace frit::cpu
