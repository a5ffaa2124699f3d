#include "schedule/steps/loop_order.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "schedule/ir/access.h"
#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"
#include "target/target.h"

namespace frit::schedule {
namespace {

using sym::Expr;

bool has_free_layout(const Schedule& schedule, Buffer buffer) {
  return buffer.kind == Buffer::Kind::Output && schedule.segment().has_free_layout(buffer.position);
}

/// Lets the accesses vote, by their bytes, on which of two loops should be the inner one.
class Ballot {
 public:
  Ballot(const Schedule& schedule, int stage) : schedule_(schedule), stage_(schedule[stage]) {
    const sym::Scope scope = schedule.scope_of_body(stage);
    for (const Access& access : accesses(schedule, stage)) {
      Voter& voter = voters_.emplace_back(Voter{access});
      // An index that is looked up moves by about a row when its loops move.
      const Expr offset = sym::map_atoms(access.offset, [](const sym::Atom& atom) {
        return atom.kind() == sym::Atom::Kind::Lookup ? atom.operands()[2] : Expr(atom);
      });
      const int64_t start = scope.example_at_start(offset);
      for (const Axis& axis : stage_.axes) {
        const auto distance = [&](int64_t steps) {
          const Expr later = sym::Substitution(axis.variable, steps)(offset);
          return std::abs(scope.example_at_start(later) - start);
        };
        // An index such as `i / 2` stays put at first.
        const int64_t last = std::max<int64_t>(scope.example_at_start(axis.extent) - 1, 1);
        voter.strides.push_back(distance(1) != 0 ? distance(1) : distance(last) / last);
      }
    }
  }

  bool belongs_inside(int axis, int other) const {
    // If stores fill whole cache lines in either order, only loads vote: theirs are the cache
    // misses.
    const bool only_loads_care = std::ranges::all_of(voters_, [&](const Voter& voter) {
      const int64_t stride = std::min(voter.strides[axis], voter.strides[other]);
      return !voter.access.is_store || stride * voter.access.element_bytes >= 2 * kCacheLineBytes;
    });
    int64_t lead = 0;
    int64_t lead_among_loads = 0;
    for (const auto& [access, strides] : voters_) {
      if (strides[axis] == strides[other]) continue;
      if (only_loads_care ? access.is_store : strides[axis] == 0 || strides[other] == 0) continue;
      // A free layout can follow any order of its axes, but not of one axis's factors.
      if (has_free_layout(schedule_, access.buffer) && !walk_one_axis(axis, other)) continue;
      const int64_t vote = strides[axis] < strides[other] ? access.bytes : -access.bytes;
      lead += vote;
      lead_among_loads += access.is_store ? 0 : vote;
    }
    if (lead != 0 || lead_among_loads != 0) return (lead != 0 ? lead : lead_among_loads) > 0;
    return only_repeats(other) && !walk_one_axis(axis, other) && is_dense_in_a_load(axis);
  }

 private:
  struct Voter {
    Access access;
    std::vector<int64_t> strides;
  };

  /// Whether the loop is a factor of an axis, as in upsampling, and no access has a view on it.
  /// Such an axis should not become the dense one.
  bool only_repeats(int axis) const {
    const auto is_indifferent = [&](const Voter& voter) {
      return voter.access.is_store ? has_free_layout(schedule_, voter.access.buffer)
                                   : voter.strides[axis] == 0;
    };
    const auto shares_axis = [&](int other) { return other != axis && walk_one_axis(axis, other); };
    return std::ranges::all_of(voters_, is_indifferent) &&
           std::ranges::any_of(natural_order(stage_.rank()), shares_axis);
  }

  bool is_dense_in_a_load(int axis) const {
    return std::ranges::any_of(voters_, [&](const Voter& voter) {
      return !voter.access.is_store && voter.strides[axis] == 1;
    });
  }

  bool walk_one_axis(int axis, int other) const {
    return std::ranges::any_of(stage_.results[0].destination, [&](const Expr& position) {
      return position.contains(stage_.axes[axis].variable) &&
             position.contains(stage_.axes[other].variable);
    });
  }

  const Schedule& schedule_;
  const Stage& stage_;
  std::vector<Voter> voters_;
};

/// The axes of `index` in the order of the innermost loop that walks each. Those that no loop walks
/// keep their places.
std::vector<int> order_of_loops(const Index& index, const Stage& stage) {
  std::vector<std::pair<int, int>> walked;
  for (int axis = 0; axis < std::ssize(index); ++axis) {
    int loop = stage.rank() - 1;
    while (loop >= 0 && !index[axis].contains(stage.axes[loop].variable)) --loop;
    if (loop >= 0) walked.emplace_back(loop, axis);
  }
  std::vector<std::pair<int, int>> sorted = walked;
  std::ranges::sort(sorted);
  std::vector<int> order = natural_order(index.size());
  for (size_t k = 0; k < walked.size(); ++k) order[walked[k].second] = sorted[k].second;
  return order;
}

/// Whether `expr` sees the two loops only as `outer * inner.extent + inner`.
bool walks_as_one(const Expr& expr, const Axis& outer, const Axis& inner) {
  const auto along_outer = sym::as_linear(expr, outer.variable);
  const auto along_inner = sym::as_linear(expr, inner.variable);
  return along_outer && along_inner && along_outer->slope == along_inner->slope * inner.extent;
}

/// A test of the outer loop alone, `i >= 3`, survives the merge as `m >= 3 * inner.extent`.
bool is_test_of(const Expr& test, const Axis& outer, const Axis& inner) {
  const auto line = sym::as_linear(test, outer.variable);
  return line && (line->slope == 1 || line->slope == -1) && !test.contains(inner.variable);
}

bool can_merge(const Schedule& schedule, int stage, int axis) {
  const Axis& outer = schedule[stage].axes[axis];
  const Axis& inner = schedule[stage].axes[axis + 1];
  if (outer.role != inner.role || outer.role == Role::Sequential || inner.extent.varies() ||
      !schedule.stages_at({stage, axis + 1}).empty())
    return false;
  const auto merges = [&](const Expr& expr) { return walks_as_one(expr, outer, inner); };
  for (const int user : schedule.stages_within({stage, axis + 1})) {
    const auto counts_tiles = [&](const Axis& loop) {
      return loop.extent.contains(outer.variable) || loop.extent.contains(inner.variable);
    };
    if (std::ranges::any_of(schedule[user].axes, counts_tiles)) return false;
    const sym::Scope scope = schedule.scope_of_body(user);
    const Trace trace = schedule.trace(user, scope);
    const auto use_merges = [&](const Use& use) {
      return !schedule.graph()[use.value].is<graph::Iota>() || merges(use.index[0]);
    };
    const auto test_merges = [&](const Expr& test) {
      return merges(test) || is_test_of(test, outer, inner);
    };
    if (!std::ranges::all_of(accesses(schedule, user, trace, scope), merges, &Access::offset) ||
        !std::ranges::all_of(trace.uses, use_merges) ||
        !std::ranges::all_of(trace.boundaries(), test_merges))
      return false;
  }
  return true;
}

}  // namespace

void follow_largest_tensors(Schedule& schedule, int stage) {
  const Ballot ballot(schedule, stage);
  std::vector<int> left = natural_order(schedule[stage].rank());
  const auto counts_tiles = [&](int axis) {
    const std::vector<Axis>& axes = schedule[stage].axes;
    return std::ranges::any_of(
        left, [&](int other) { return axes[other].extent.contains(axes[axis].variable); });
  };
  std::vector<int> order;
  while (!left.empty()) {
    // An access has no opinion on a loop that it ignores, so votes are not transitive: no sort.
    auto innermost = left.end() - 1;
    for (auto other = innermost; other != left.begin();) {
      --other;
      if (!counts_tiles(*other) && ballot.belongs_inside(*other, *innermost)) innermost = other;
    }
    order.insert(order.begin(), *innermost);
    left.erase(innermost);
  }
  schedule.reorder(stage, order);
  lay_out_like_loops(schedule, stage);
}

void lay_out_like_loops(Schedule& schedule, int stage) {
  for (int k = 0; k < std::ssize(schedule[stage].results); ++k) {
    const Result& result = schedule[stage].results[k];
    if (has_free_layout(schedule, result.layout.buffer)) {
      schedule.lay_out(stage, k, order_of_loops(result.destination, schedule[stage]));
    }
  }
}

bool stores_walk_as_one(const Schedule& schedule, int stage, int axis) {
  const std::vector<Axis>& axes = schedule[stage].axes;
  return std::ranges::all_of(accesses(schedule, stage), [&](const Access& access) {
    return !access.is_store || walks_as_one(access.offset, axes[axis], axes[axis + 1]);
  });
}

void merge_contiguous_loops(Schedule& schedule, int stage) {
  for (int axis = schedule[stage].rank() - 2; axis >= 0; --axis) {
    if (can_merge(schedule, stage, axis)) schedule.merge(stage, axis);
  }
}

}  // namespace frit::schedule
