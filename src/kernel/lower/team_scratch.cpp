#include "kernel/lower/team_scratch.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace frit::kernel {

ScratchLayout lay_out_scratch(const std::map<ScratchName, sym::Expr>& sizes, int64_t shared_bytes,
                              sym::Assumptions& assumptions) {
  std::vector<std::pair<ScratchName, sym::Expr>> by_size(sizes.begin(), sizes.end());
  std::ranges::stable_sort(by_size, {},
                           [&](const auto& entry) { return assumptions.example(entry.second); });
  ScratchLayout layout;
  for (const auto& [name, bytes] : by_size) {
    const bool fits = assumptions.decide(shared_bytes - layout.shared_bytes - bytes);
    sym::Expr& used = fits ? layout.shared_bytes : layout.global_bytes;
    layout.places[name] = {fits, used};
    used = used + bytes;
  }
  return layout;
}

}  // namespace frit::kernel
