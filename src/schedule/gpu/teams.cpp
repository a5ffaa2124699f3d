#include "schedule/gpu/teams.h"

#include <iterator>
#include <utility>

namespace frit::schedule {

int team_size(const Schedule& schedule, int root) {
  int size = 1;
  for (const int stage : schedule.stages_within({root, 0})) {
    int threads = 1;
    for (const Axis& axis : schedule[stage].axes) threads *= axis.threads;
    size = std::max(size, threads);
  }
  return size;
}

std::vector<Access> busy_accesses(const Schedule& schedule, const std::vector<int>& stages) {
  constexpr int64_t kLeastShareOfIterations = 8;
  const auto iterations = [&](int stage) {
    int64_t count = 1;
    for (const Axis& loop : schedule.loops_around(stage)) {
      count *= schedule.example(loop.full_extent());
    }
    return count;
  };
  const int64_t most = iterations(std::ranges::max(stages, {}, iterations));
  std::vector<Access> busy;
  for (const int stage : stages) {
    if (iterations(stage) * kLeastShareOfIterations < most) continue;
    std::ranges::move(accesses(schedule, stage), std::back_inserter(busy));
  }
  return busy;
}

std::vector<Access> large_in_memory(std::vector<Access> accesses) {
  std::erase_if(accesses,
                [](const Access& access) { return access.buffer.kind == Buffer::Kind::Scratch; });
  return large_ones(std::move(accesses));
}

int most_lanes(const std::vector<Access>& accesses, const Target& target) {
  int widest = 1;
  for (const Access& access : large_in_memory(accesses)) {
    widest = std::max(widest, access.element_bytes);
  }
  return target.vector_bytes / widest;
}

}  // namespace frit::schedule
