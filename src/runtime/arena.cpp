#include "runtime/arena.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "target/target.h"

namespace frit::runtime {
namespace {

/// A larger tensor takes long to fill, beside the time to allocate it.
constexpr int64_t kLargestInArena = 64 << 10;

/// Few classes of size let most places be used again, while they are still in cache.
int64_t room_for(int64_t bytes) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(bytes, kCacheLineBytes)));
}

}  // namespace

Arena lay_out_arena(std::span<const Step> steps, std::span<const int64_t> sizes, int first) {
  Arena arena{.offsets = std::vector<std::optional<int64_t>>(sizes.size())};
  std::map<int64_t, std::vector<int64_t>> vacant;
  for (const Step& step : steps) {
    for (const Operand& operand : step.operands) {
      const int k = operand.tensor.value_or(-1) - first;
      if (k < 0 || sizes[k] > kLargestInArena || arena.offsets[k]) continue;
      std::vector<int64_t>& places = vacant[room_for(sizes[k])];
      if (places.empty())
        places.push_back(std::exchange(arena.bytes, arena.bytes + room_for(sizes[k])));
      arena.offsets[k] = places.back();
      places.pop_back();
    }
    for (const int tensor : step.frees) {
      if (const std::optional<int64_t> offset = arena.offsets[tensor - first])
        vacant[room_for(sizes[tensor - first])].push_back(*offset);
    }
  }
  return arena;
}

}  // namespace frit::runtime
