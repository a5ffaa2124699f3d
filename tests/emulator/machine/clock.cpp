#include "machine/clock.h"

#include <algorithm>

namespace frit::emulator {

void Clock::pass_warp_barrier(int warp, LaneMask team) {
  horizons_.resize(std::max<size_t>(horizons_.size(), (warp + 1) * kLanes));
  Row* horizons = &horizons_[warp * kLanes];
  ++now_;
  Row merged{};
  for (const int member : Lanes{team}) {
    for (int lane = 0; lane < kLanes; ++lane) {
      merged[lane] = std::max(merged[lane], horizons[member][lane]);
    }
  }
  for (const int member : Lanes{team}) merged[member] = now_;
  for (const int member : Lanes{team}) horizons[member] = merged;
}

}  // namespace frit::emulator
