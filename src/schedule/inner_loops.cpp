#include "schedule/inner_loops.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <tuple>

#include "schedule/access.h"
#include "schedule/reuse.h"
#include "schedule/teams.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// How many copies of a body unrolling may make.
constexpr int64_t kMostCopies = kWidestShuffledStride;
constexpr int64_t kCostOfCombiningLanes = 12;
constexpr int64_t kRowsAtOnce = 4;
/// A longer body hides the cost of its sums anyway.
constexpr int kLargestUnrolledBody = 30;
/// A smaller table stays in a GPU's first-level cache. A larger one competes for the second.
constexpr int64_t kLeastCostlyTableBytes = 16 << 10;
constexpr int kCostOfReloadedByte = 4;

/// Works on the loops of one stage that no other stage runs in, of which the last `unrolled_` are
/// to be unrolled, and the one before them vectorised.
class InnerLoops {
 public:
  InnerLoops(Schedule& schedule, int stage, const Target& target)
      : schedule_(schedule), stage_(stage), target_(target), first_(schedule[stage].rank()) {
    while (first_ > 0 && schedule.stages_at({stage, first_}).empty() &&
           axes()[first_ - 1].role != Role::Sequential) {
      --first_;
    }
  }

  bool is_empty() const { return first_ == rank(); }

  void unroll_tiny_loops() {
    std::optional<double> least;
    for (int count = 1; rank() - count > first_ && copies(count) <= kMostCopies; ++count) {
      if (!least) least = cost_per_element(0);
      if (const double cost = cost_per_element(count); cost < *least) {
        least = cost;
        unrolled_ = count;
      }
    }
  }

  ///   y = cat([-x[64:], x[:64]]) + x      loop [128] becomes [64, 2]: each x is loaded once
  void fold_pieces() {
    const int axis = vector_axis();
    const std::optional<int64_t> count = unrolled_ == 0 ? equal_pieces() : std::nullopt;
    if (!count) return;
    Schedule trial = schedule_;
    trial.split(stage_, axis, sym::exact_quotient(axes()[axis].extent, *count).value());
    trial.reorder(stage_, moved_innermost(axis, rank() + 1));
    keep_if_pieces_share_work(trial, *count);
  }

  /// The same, where the pieces are the trips of a short loop already.
  void unroll_loop_of_pieces() {
    for (int axis = vector_axis() - 1; axis >= first_ && unrolled_ == 0; --axis) {
      const int64_t count = axes()[axis].extent.as_constant().value_or(kMostCopies + 1);
      if (count > kMostCopies || counts_tiles(axis) || boundaries_along(axis).empty()) continue;
      Schedule trial = schedule_;
      trial.reorder(stage_, moved_innermost(axis, rank()));
      keep_if_pieces_share_work(trial, count);
    }
  }

  void unroll_repeats() {
    for (int axis = vector_axis() - 1; axis >= first_; --axis) {
      const int64_t trips = axes()[axis].extent.as_constant().value_or(kMostCopies + 1);
      if (trips > kMostUnrolledRepeats || trips * copies(unrolled_) > kMostCopies ||
          counts_tiles(axis) ||
          repeated_work(schedule_, stage_, schedule_.trace(stage_), axis) < kCostlyWork) {
        continue;
      }
      schedule_.reorder(stage_, moved_innermost(axis, rank()));
      ++unrolled_;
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
    schedule_.reorder(stage_, moved_innermost(axis, rank()));
    ++unrolled_;
  }

  /// A sum down columns then goes to memory once for several rows.
  void unroll_rows_of_columns() {
    const int axis = vector_axis() - 1;
    if (unrolled_ > 0 || axis < first_ || axes()[axis].role != Role::Reduced ||
        axes()[axis + 1].role != Role::Parallel ||
        axes()[axis + 1].extent.contains(axes()[axis].variable) ||
        !sym::exact_quotient(axes()[axis].extent, kRowsAtOnce)) {
      return;
    }
    int size = 0;
    for (const Use& use : schedule_.trace(stage_).uses) size += cost(use, schedule_.graph());
    if (size > kLargestUnrolledBody) return;
    schedule_.split(stage_, axis, kRowsAtOnce);
    schedule_.reorder(stage_, moved_innermost(axis + 1, rank()));
    unrolled_ = 1;
  }

  void bind(bool vectorize) {
    unroll_last(schedule_, unrolled_);
    if (!vectorize) return;
    const Trace trace = schedule_.trace(stage_);
    schedule_.vectorize(stage_, vector_axis(), lanes(trace, axes()[vector_axis()]));
  }

 private:
  const std::vector<Axis>& axes() const { return schedule_[stage_].axes; }
  int rank() const { return schedule_[stage_].rank(); }
  int vector_axis() const { return rank() - 1 - unrolled_; }

  int64_t copies(int count) const {
    int64_t product = 1;
    for (const Axis& axis : std::span(axes()).last(count)) {
      product *= std::min(axis.extent.as_constant().value_or(kMostCopies + 1), kMostCopies + 1);
    }
    return product;
  }

  bool counts_tiles(int axis) const {
    return std::ranges::any_of(
        axes(), [&](const Axis& other) { return other.extent.contains(axes()[axis].variable); });
  }

  static std::vector<int> moved_innermost(int axis, int rank) {
    std::vector<int> order = natural_order(rank);
    std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
    return order;
  }

  void unroll_last(Schedule& schedule, int count) const {
    for (int k = 1; k <= count; ++k) schedule.unroll(stage_, rank() - k);
  }

  /// What it costs a GPU that the loop at `axis` loads the same elements in every trip.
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
    const int64_t room =
        example_trips(schedule_, stage_) / copies(unrolled_) /
        (threads_to_fill(target_.gpu.value()) * most_lanes(schedule_, {stage_}, target_));
    const bool rereads_much = std::ranges::any_of(
        large_ones(accesses(schedule_, stage_)),
        [&](const Access& access) { return !access.offset.contains(axes()[axis].variable); });
    int64_t count = std::min<int64_t>(kMostUnrolledRepeats, kMostCopies / copies(unrolled_));
    if (!rereads_much) count = std::min(count, room);
    while (count > 1 && !sym::exact_quotient(axes()[axis].extent, count)) --count;
    return count;
  }

  /// Enough for the narrowest tensor to fill a register, while the widest value takes at most two.
  int lanes(const Trace& trace, const Axis& axis) const {
    if (target_.gpu) return most_lanes(schedule_, {stage_}, target_);
    const std::vector<bool> changes = changes_with(trace, schedule_.graph(), axis.variable);
    int narrowest = sizeof(double);
    int widest = 1;
    const auto note = [&](const Use& use, bool is_in_memory) {
      const int width = size_of(schedule_.graph()[use.value].dtype);
      widest = std::max(widest, width);
      if (is_in_memory) narrowest = std::min(narrowest, width);
    };
    for (size_t k = 0; k < trace.uses.size(); ++k) {
      if (changes[k]) note(trace.uses[k], trace.uses[k].buffer.has_value());
    }
    for (const int root : trace.roots) note(trace.uses[root], true);
    const int most = std::min(2 * target_.vector_bytes / widest, target_.vector_bytes);
    // A running sum takes two registers, so that one addition need not wait for the last.
    return axis.role == Role::Reduced ? most : std::min(target_.vector_bytes / narrowest, most);
  }

  /// In instructions, were the last `count` loops unrolled and the one before them vectorised.
  double cost_per_element(int count) const {
    Schedule trial = schedule_;
    unroll_last(trial, count);
    const Axis& vector = axes()[rank() - 1 - count];
    const sym::Scope scope = trial.scope_of_body(stage_);
    const Trace trace = trial.trace(stage_, scope);
    const int64_t filled =
        std::min<int64_t>(lanes(trace, vector), trial.assumptions().example(vector.full_extent()));
    int64_t total = 2;  // The loop itself.
    for (const Use& use : trace.uses) total += use.buffer ? 0 : cost(use, trial.graph());
    if (vector.role == Role::Reduced) {
      total += kCostOfCombiningLanes * filled / example_reduced_trips(rank() - count);
    }
    const std::vector<Access> body = accesses(trial, stage_, trace, scope);
    for (const Access& access : body) {
      const Pattern pattern = pattern_along(access, body, vector.variable, lanes(trace, vector));
      const Expr stride = sym::factor_out(access.offset, sym::Atom(vector.variable)).slope;
      total += pattern == Pattern::Gathered  ? 2 * filled
               : pattern == Pattern::Strided ? std::abs(stride.constant_term())
                                             : 1;
    }
    return static_cast<double>(total) / static_cast<double>(filled * copies(count));
  }

  /// Of the reduced loops that end just before `end`, which keep their sums in registers.
  int64_t example_reduced_trips(int end) const {
    int first = end;
    while (first > 0 && axes()[first - 1].role == Role::Reduced) --first;
    return example_trips(schedule_, stage_, first) / example_trips(schedule_, stage_, end);
  }

  /// Where the cats that a loop crosses would change pieces, were their tests of it alone.
  std::vector<Expr> boundaries_along(int axis) const {
    const sym::Symbol variable = axes()[axis].variable;
    std::vector<Expr> points;
    for (const Use& use : schedule_.trace(stage_).uses) {
      for (const Expr& test : use.boundaries) {
        if (!test.contains(variable)) continue;
        const Expr rising = variable - test;
        points.push_back(rising.contains(variable) ? test + variable + 1 : rising);
      }
    }
    return points;
  }

  /// Into how many equal parts the vector loop divides with every cat's boundary between two. A CPU
  /// takes only halves, since its cache makes up for what other pieces load twice.
  std::optional<int64_t> equal_pieces() const {
    const Axis& axis = axes()[vector_axis()];
    const std::vector<Expr> points = boundaries_along(vector_axis());
    for (int64_t count = 2; count <= (target_.gpu ? kMostCopies : 2) && !points.empty(); ++count) {
      const std::optional<Expr> length = sym::exact_quotient(axis.extent, count);
      const auto is_between = [&](const Expr& point) {
        const std::optional<Expr> before = sym::exact_quotient(point, *length);
        return before && before->is_constant();
      };
      if (length && *length != 1 && !length->varies() && std::ranges::all_of(points, is_between))
        return count;
    }
    return std::nullopt;
  }

  /// The last loop of `trial` has `count` trips, one in each piece.
  void keep_if_pieces_share_work(const Schedule& trial, int64_t count) {
    Schedule unrolled = trial;
    unrolled.unroll(stage_, trial[stage_].rank() - 1);
    const Trace trace = unrolled.trace(stage_);
    std::vector<unsigned> pieces(trace.uses.size());
    for (size_t k = 0; k < trace.roots.size(); ++k) pieces[trace.roots[k]] |= 1U << (k % count);
    for (size_t k = trace.uses.size(); k-- > 0;) {
      if (std::popcount(pieces[k]) > 1 && !trace.uses[k].index.empty()) {
        schedule_ = trial;
        unrolled_ = 1;
        return;
      }
      for (const int operand : trace.uses[k].operands) pieces[operand] |= pieces[k];
    }
  }

  Schedule& schedule_;
  int stage_;
  const Target& target_;
  int first_;
  int unrolled_ = 0;
};

}  // namespace

void bind_inner_loops(Schedule& schedule, int stage, const Target& target, bool vectorize) {
  InnerLoops loops(schedule, stage, target);
  if (loops.is_empty()) return;
  if (!schedule.graph()[schedule[stage].results.front().tensor].is<graph::Scan, graph::Scatter>()) {
    loops.unroll_tiny_loops();
    loops.fold_pieces();
    if (!target.gpu) {
      loops.unroll_repeats();
      loops.unroll_rows_of_columns();
    } else if (schedule.stages_within({stage, 0}).size() == 1 && !schedule[stage].anchor) {
      loops.unroll_loop_of_pieces();
      loops.unroll_costliest_repeats();
    }
  }
  loops.bind(vectorize);
}

}  // namespace frit::schedule
