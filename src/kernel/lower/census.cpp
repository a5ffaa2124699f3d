#include "kernel/lower/census.h"

#include <utility>

namespace frit::kernel {

using schedule::Pattern;

void Census::note_width(schedule::Buffer buffer, const sym::Expr& offset, int width) {
  if (target_.aligns_vectors) widths_[{buffer, offset}] = width;
}

int Census::width_of(const schedule::Access& access, int lanes) const {
  if (!target_.aligns_vectors) return lanes;
  const auto found = widths_.find({access.buffer, access.offset});
  return found != widths_.end() ? found->second : 1;
}

void Census::count(int stage, std::span<const schedule::Access> accesses,
                   std::optional<sym::Symbol> variable, int lanes, double elements) {
  decltype(busiest_) body;
  for (const schedule::Access& access : accesses) {
    AccessReport report{buffer_name(schedule_, access.buffer), access.is_store, 1, "scalar",
                        to_string(access.offset)};
    if (variable && lanes > 1) {
      const Pattern pattern = schedule::pattern_along(access, accesses, *variable, lanes);
      report.pattern = to_string(pattern);
      if (pattern != Pattern::Broadcast && pattern != Pattern::Gathered)
        report.vector_width = width_of(access, lanes);
    }
    body[{stage, access.is_store, access.buffer}].accesses.push_back(std::move(report));
  }
  for (auto& [key, entry] : body) {
    if (elements > busiest_[key].elements) busiest_[key] = {elements, std::move(entry.accesses)};
  }
}

std::vector<AccessReport> Census::accesses() const {
  std::vector<AccessReport> all;
  for (const auto& [key, entry] : busiest_) {
    all.insert(all.end(), entry.accesses.begin(), entry.accesses.end());
  }
  return all;
}

}  // namespace frit::kernel
