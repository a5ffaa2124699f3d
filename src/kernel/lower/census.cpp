#include "kernel/lower/census.h"

namespace frit::kernel {

using schedule::Pattern;

void Census::note_width(schedule::Buffer buffer, const sym::Expr& offset, int width) {
  if (target_.aligns_vectors) widths_[{buffer, offset}] = width;
}

void Census::count(int stage, std::span<const schedule::Access> accesses,
                   std::optional<sym::Symbol> variable, int lanes, double elements) {
  decltype(busiest_) body;
  for (const schedule::Access& access : accesses) {
    AccessReport report{.tensor = buffer_name(schedule_, access.buffer),
                        .is_store = access.is_store,
                        .pattern = "scalar",
                        .index = to_string(access.offset)};
    if (variable && lanes > 1) {
      const Pattern pattern = schedule::pattern_along(access, accesses, *variable, lanes);
      report.pattern = to_string(pattern);
      const auto noted = widths_.find({access.buffer, access.offset});
      const int aligned = noted != widths_.end() ? noted->second : 1;
      if (pattern != Pattern::Broadcast && pattern != Pattern::Gathered)
        report.vector_width = target_.aligns_vectors ? aligned : lanes;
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
