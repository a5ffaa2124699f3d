// Count the bytes of `a` up from its first, and those of `b` down from its last. The two meet if
//
//   sum of stride * index, over the axes of both and the bytes of their elements
//
// can be the distance between those ends. That is a bounded subset sum, which is quick for strides.

#include "compiler/call/shared_elements.h"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "runtime/placement.h"

namespace frit::compiler {
namespace {

/// Adds `stride` bytes, from 0 to `most` times.
struct Progression {
  int64_t stride;
  int64_t most;
};

void add_progressions(const ArrayView& array, std::vector<Progression>& progressions) {
  const int width = size_of(array.dtype);
  progressions.push_back({1, width - 1});
  for (size_t axis = 0; axis < array.sizes.size(); ++axis) {
    if (array.sizes[axis] == 1 || array.strides[axis] == 0) continue;
    progressions.push_back({std::abs(array.strides[axis]) * width, array.sizes[axis] - 1});
  }
}

/// By rising stride. One that fills the gaps of the next absorbs it, as dense axes do.
std::vector<Progression> merged(std::vector<Progression> progressions) {
  std::ranges::sort(progressions, {}, &Progression::stride);
  std::vector<Progression> result = {{1, 0}};
  for (const auto& [stride, most] : progressions) {
    Progression& finer = result.back();
    if (stride % finer.stride == 0 && stride / finer.stride <= finer.most + 1) {
      finer.most += stride / finer.stride * most;
    } else {
      result.push_back({stride, most});
    }
  }
  return result;
}

/// `reach` is the greatest sum of the progressions, and `distance` is between 0 and that.
bool can_sum_to(int64_t distance, std::span<const Progression> progressions, int64_t reach) {
  if (progressions.empty()) return true;
  const auto [stride, most] = progressions.back();
  const int64_t rest = reach - stride * most;
  for (int64_t count = std::min(most, distance / stride); count >= 0; --count) {
    const int64_t left = distance - count * stride;
    if (left > rest) break;
    if (can_sum_to(left, progressions.first(progressions.size() - 1), rest)) return true;
  }
  return false;
}

}  // namespace

bool share_elements(const ArrayView& a, const ArrayView& b) {
  const auto [a_begin, a_end] = runtime::reach_of(a);
  const auto [b_begin, b_end] = runtime::reach_of(b);
  if (a_begin == a_end || b_begin == b_end) return false;
  const int64_t gap = reinterpret_cast<intptr_t>(b.data) - reinterpret_cast<intptr_t>(a.data);
  const int64_t distance = gap + b_end - 1 - a_begin;
  const int64_t reach = (a_end - 1 - a_begin) + (b_end - 1 - b_begin);
  if (distance < 0 || distance > reach) return false;

  std::vector<Progression> progressions;
  add_progressions(a, progressions);
  add_progressions(b, progressions);
  return can_sum_to(distance, merged(std::move(progressions)), reach);
}

}  // namespace frit::compiler
