#include "schedule/steps/inner_loops.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "schedule/ir/named_loops.h"
#include "symbolic/polynomial.h"

namespace frit::schedule {
namespace {

using sym::Expr;

constexpr int64_t kCostOfCombiningLanes = 12;

}  // namespace

InnerLoops::InnerLoops(Schedule& schedule, int stage, const Target& target)
    : schedule_(schedule), stage_(stage), target_(target), first_(schedule[stage].rank()) {
  while (first_ > 0 && schedule.stages_at({stage, first_}).empty() &&
         axes()[first_ - 1].role != Role::Sequential) {
    --first_;
  }
}

bool InnerLoops::may_unroll() const {
  const graph::Node& node = schedule_.graph()[schedule_[stage_].results.front().tensor];
  return !is_empty() && !node.is<graph::Scan, graph::Scatter>();
}

void InnerLoops::unroll_tiny_loops() {
  std::optional<double> least;
  for (int count = 1; rank() - count > first_ && copies(count) <= kMostCopies; ++count) {
    if (!least) least = cost_per_element(0);
    if (const double cost = cost_per_element(count); cost < *least) {
      least = cost;
      unrolled_ = count;
    }
  }
}

void InnerLoops::fold_pieces(int64_t most) {
  const int axis = vector_axis();
  const std::optional<int64_t> count = unrolled_ == 0 ? equal_pieces(most) : std::nullopt;
  if (!count) return;
  Schedule trial = schedule_;
  trial.split(stage_, axis, sym::exact_quotient(axes()[axis].extent, *count).value());
  move_innermost(trial, axis);
  keep_if_pieces_share_work(trial, *count);
}

void InnerLoops::unroll_too(int axis) {
  move_innermost(schedule_, axis);
  ++unrolled_;
}

void InnerLoops::move_innermost(Schedule& schedule, int axis) const {
  NamedLoops(schedule, stage_).move_outermost([&](int other) { return other != axis; });
}

void InnerLoops::unroll_last(Schedule& schedule, int count) const {
  for (int k = 1; k <= count; ++k) schedule.unroll(stage_, rank() - k);
}

int64_t InnerLoops::copies(int count) const {
  int64_t product = 1;
  for (const Axis& axis : std::span(axes()).last(count)) {
    product *= std::min(axis.extent.as_constant().value_or(kMostCopies + 1), kMostCopies + 1);
  }
  return product;
}

double InnerLoops::cost_per_element(int count) const {
  Schedule trial = schedule_;
  unroll_last(trial, count);
  const Axis& vector = axes()[rank() - 1 - count];
  const sym::Scope scope = trial.scope_of_body(stage_);
  const Trace trace = trial.trace(stage_, scope);
  const int64_t filled =
      std::min<int64_t>(lanes(trace, vector), trial.example(vector.full_extent()));
  int64_t total = 2;  // The loop itself.
  for (const Use& use : trace.uses) total += use.buffer ? 0 : cost(use, trial.graph());
  if (vector.role == Role::Reduced) {
    // The lanes are combined once, after all the innermost reduced loops.
    const int end = rank() - count;
    int first = end;
    while (first > 0 && axes()[first - 1].role == Role::Reduced) --first;
    total += kCostOfCombiningLanes * filled /
             (example_iterations(trial, stage_, first) / example_iterations(trial, stage_, end));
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

std::vector<Expr> InnerLoops::boundaries_along(int axis) const {
  const sym::Symbol variable = axes()[axis].variable;
  std::vector<Expr> points;
  for (const Expr& test : schedule_.trace(stage_).boundaries()) {
    if (!test.contains(variable)) continue;
    const Expr rising = variable - test;
    points.push_back(rising.contains(variable) ? test + variable + 1 : rising);
  }
  return points;
}

std::optional<int64_t> InnerLoops::equal_pieces(int64_t most) const {
  const Axis& axis = axes()[vector_axis()];
  const std::vector<Expr> points = boundaries_along(vector_axis());
  for (int64_t count = 2; count <= most && !points.empty(); ++count) {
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

void InnerLoops::keep_if_pieces_share_work(const Schedule& trial, int64_t count) {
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

}  // namespace frit::schedule
