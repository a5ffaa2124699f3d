#include "schedule/gpu/inner_loops.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "schedule/gpu/teams.h"
#include "schedule/steps/inner_loops.h"
#include "schedule/steps/reuse.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

/// A smaller table stays in the first-level cache. A larger one competes for the second.
constexpr int64_t kLeastCostlyTableBytes = 16 << 10;
constexpr int kCostOfReloadedByte = 4;

class GpuInnerLoops final : public InnerLoops {
 public:
  using InnerLoops::InnerLoops;

  /// As `fold_pieces`, where the pieces are the trips of a short loop already.
  void unroll_loop_of_pieces() {
    for (int axis = vector_axis() - 1; axis >= first_ && unrolled_ == 0; --axis) {
      const int64_t count = axes()[axis].extent.as_constant().value_or(kMostCopies + 1);
      if (count > kMostCopies || counts_tiles(axis) || boundaries_along(axis).empty()) continue;
      Schedule trial = schedule_;
      move_innermost(trial, axis);
      keep_if_pieces_share_work(trial, count);
    }
  }

  /// A GPU holds nothing between threads, so each takes a few trips of the loop that repeats most.
  void unroll_costliest_repeats() {
    const Trace trace = schedule_.trace(stage_);
    std::optional<int> best;
    int most = kCostlyWork - 1;
    for (int axis = vector_axis() - 1; axis >= first_; --axis) {
      const int work = repeated_work(schedule_, stage_, trace, axis) + repeated_loads(axis);
      if (work > most && repeats_at_once(axis) > 1) std::tie(best, most) = std::pair(axis, work);
    }
    if (!best) return;
    int axis = *best;
    if (const int64_t count = repeats_at_once(axis); axes()[axis].extent != count) {
      schedule_.split(stage_, axis++, count);
    }
    unroll_too(axis);
  }

 protected:
  int lanes(const Trace& /*trace*/, const Axis& /*axis*/) const override {
    return most_lanes(accesses(schedule_, stage_), target_);
  }

 private:
  /// What it costs that the loop at `axis` loads the same elements in every trip.
  int repeated_loads(int axis) const {
    int total = 0;
    for (const Access& access : accesses(schedule_, stage_)) {
      if (access.bytes >= kLeastCostlyTableBytes &&
          !access.offset.contains(axes()[axis].variable)) {
        total += access.element_bytes * kCostOfReloadedByte;
      }
    }
    return total;
  }

  /// As many as divide the loop, and leave a GPU enough threads.
  int64_t repeats_at_once(int axis) const {
    if (counts_tiles(axis)) return 1;
    const std::vector<Access> all = accesses(schedule_, stage_);
    const int64_t room = example_trips(schedule_, stage_) / copies(unrolled_) /
                         (threads_to_fill(target_.gpu.value()) * most_lanes(all, target_));
    const bool rereads_much = std::ranges::any_of(large_ones(all), [&](const Access& access) {
      return !access.offset.contains(axes()[axis].variable);
    });
    int64_t count = std::min<int64_t>(kMostUnrolledRepeats, kMostCopies / copies(unrolled_));
    if (!rereads_much) count = std::min(count, room);
    while (count > 1 && !sym::exact_quotient(axes()[axis].extent, count)) --count;
    return count;
  }
};

}  // namespace

void unroll_in_thread(Schedule& schedule, int stage, const Target& target) {
  GpuInnerLoops loops(schedule, stage, target);
  if (!loops.may_unroll()) return;
  loops.unroll_tiny_loops();
  loops.fold_pieces(InnerLoops::kMostCopies);
  if (schedule.stages_within({stage, 0}).size() == 1 && !schedule[stage].anchor) {
    loops.unroll_loop_of_pieces();
    loops.unroll_costliest_repeats();
  }
  loops.unroll_chosen();
}

}  // namespace frit::schedule
