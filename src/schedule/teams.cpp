#include "schedule/teams.h"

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

std::vector<Access> large_in_memory(const Schedule& schedule, const std::vector<int>& stages) {
  std::vector<Access> all;
  for (const int stage : stages) {
    for (Access& access : accesses(schedule, stage)) {
      if (access.buffer.kind != Buffer::Kind::Scratch) all.push_back(std::move(access));
    }
  }
  return all.empty() ? all : large_ones(std::move(all));
}

int most_lanes(const Schedule& schedule, const std::vector<int>& stages, const Target& target) {
  int widest = 1;
  for (const Access& access : large_in_memory(schedule, stages)) {
    widest = std::max(widest, access.element_bytes);
  }
  return target.vector_bytes / widest;
}

}  // namespace frit::schedule
