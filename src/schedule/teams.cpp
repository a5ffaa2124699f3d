#include "schedule/teams.h"

#include "schedule/access.h"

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

int most_lanes(const Schedule& schedule, const std::vector<int>& stages, const Target& target) {
  std::vector<Access> all;
  for (const int stage : stages) {
    for (Access& access : accesses(schedule, stage)) {
      if (access.buffer.kind != Buffer::Kind::Scratch) all.push_back(std::move(access));
    }
  }
  if (all.empty()) all = accesses(schedule, stages.front());
  return target.vector_bytes /
         std::ranges::max(large_ones(std::move(all)), {}, &Access::element_bytes).element_bytes;
}

}  // namespace frit::schedule
