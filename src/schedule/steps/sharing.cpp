#include "schedule/steps/sharing.h"

#include <algorithm>
#include <map>
#include <vector>

#include "schedule/ir/access.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// Shared loops must leave each stage enough iterations to fill vectors, and few enough for the
/// data to stay in cache, and for threads to have work to divide.
constexpr int64_t kFewestIterationsInside = 64;
constexpr int64_t kMostIterationsInside = 1 << 18;
constexpr int64_t kMostIterationsInLoneTeam = 1 << 17;
constexpr int64_t kLargestTile = 1 << 18;

/// What each stage of outputs reads, also behind its reductions.
class Readers {
 public:
  explicit Readers(const Schedule& schedule) : schedule_(schedule) {
    for (int stage = 0; stage < schedule.stage_count() && schedule.stage_count() > 1; ++stage) {
      stages_.emplace_back();
      refresh(stage);
    }
  }

  /// After its loops have changed.
  void refresh(int stage) {
    Reads& reads = stages_[stage] = {};
    for (const Use& use : schedule_.trace(stage, Reductions::SeenThrough).uses) {
      if (use.buffer && !use.index.empty()) reads.offsets.emplace(use.value, use.offset);
      reads.reduces |= awaits_stage(use, schedule_.graph());
    }
  }

  bool reduces(int stage) const { return stages_[stage].reduces; }

  /// Whether the first `depth` loops of both stages step through some input alike, if the last of
  /// ours took `scale` steps at a time.
  bool walk_alike(int stage, int other, int depth, int64_t scale = 1) const {
    const auto slope = [&](const Expr& offset, int which, int axis) {
      return sym::factor_out(offset, sym::Atom(schedule_[which].axes[axis].variable)).slope;
    };
    return std::ranges::any_of(stages_[stage].offsets, [&](const auto& ours) {
      const auto theirs = stages_[other].offsets.find(ours.first);
      bool alike = theirs != stages_[other].offsets.end();
      for (int axis = 0; alike && axis < depth; ++axis) {
        alike = slope(ours.second, stage, axis) * (axis == depth - 1 ? scale : 1) ==
                slope(theirs->second, other, axis);
      }
      return alike;
    });
  }

 private:
  struct Reads {
    /// Of the first load of each input.
    std::map<graph::Value, Expr> offsets;
    bool reduces = false;
  };

  const Schedule& schedule_;
  std::vector<Reads> stages_;
};

/// How many loops `stage` should share with `host`; 0 for none.
int depth_to_share(const Schedule& schedule, const Readers& readers, int stage, int host,
                   const Target& target, const std::set<sym::Symbol>& inside_tiles) {
  const auto is_inside_tile = [&](int which, int axis) {
    return inside_tiles.contains(schedule[which].axes[axis].variable);
  };
  const int common = schedule.common_depth(stage, host);
  int depth = 0;
  while (depth < common && !is_inside_tile(stage, depth) && !is_inside_tile(host, depth)) ++depth;

  // The work of a stage that reduces is in loops that it does not have yet.
  const auto is_starved = [&](int which) {
    return !readers.reduces(which) &&
           example_iterations(schedule, which, depth) < kFewestIterationsInside;
  };
  while (depth > 0 &&
         (is_starved(stage) || is_starved(host) || !readers.walk_alike(stage, host, depth)))
    --depth;
  const Expr inside =
      iterations_from(schedule, stage, depth) + iterations_from(schedule, host, depth);
  // One team would do all that is inside the shared loops.
  if (schedule.example(inside) > kMostIterationsInLoneTeam &&
      example_iterations(schedule, host) / example_iterations(schedule, host, depth) <
          target.tuning.fewest_shared_iterations) {
    return 0;
  }
  const bool both_reduce = readers.reduces(stage) && readers.reduces(host);
  return depth > 0 && (both_reduce || schedule.holds(kMostIterationsInside - inside)) ? depth : 0;
}

void match_tiles(Schedule& schedule, Readers& readers, int stage, int other) {
  const int axis = schedule.common_depth(stage, other);
  if (axis == schedule[stage].rank() || axis == schedule[other].rank()) return;
  const Expr extent = schedule[stage].axes[axis].extent;
  const Expr tiles = schedule[other].axes[axis].extent;
  for (int64_t tile = 2; tile <= kLargestTile && tiles != 1; tile *= 2) {
    if (sym::ceil_div(extent, tile) == tiles && readers.walk_alike(stage, other, axis + 1, tile)) {
      schedule.split(stage, axis, tile);
      readers.refresh(stage);
      return;
    }
  }
}

}  // namespace

void match_tiles(Schedule& schedule) {
  Readers readers(schedule);
  for (int stage = 0; stage < schedule.stage_count(); ++stage) {
    for (int other = 0; other < schedule.stage_count(); ++other) {
      if (other != stage && readers.reduces(other) && readers.walk_alike(stage, other, 0)) {
        match_tiles(schedule, readers, stage, other);
      }
    }
  }
}

void share_outer_loops(Schedule& schedule, const Target& target,
                       const std::set<sym::Symbol>& inside_tiles, const std::set<int>& kept_apart) {
  const Readers readers(schedule);
  const auto may_share = [&](int stage) {
    return !schedule[stage].anchor && !kept_apart.contains(stage);
  };
  for (int stage = 1; stage < schedule.stage_count(); ++stage) {
    if (!may_share(stage) || schedule.hosts_stages(stage)) continue;
    for (int host = 0; host < stage; ++host) {
      if (!may_share(host) || !readers.walk_alike(stage, host, 0)) continue;
      if (const int depth = depth_to_share(schedule, readers, stage, host, target, inside_tiles);
          depth > 0) {
        schedule.share_loops(stage, {host, depth});
        break;
      }
    }
  }
}

}  // namespace frit::schedule
