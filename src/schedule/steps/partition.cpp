#include "schedule/steps/partition.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "symbolic/polynomial.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using sym::Expr;

/// In instructions, for all the copies of a body. Compile time is in proportion to it.
constexpr int64_t kCodeBudget = 400;
constexpr size_t kMostPiecesInStage = 32;
constexpr size_t kMostUnorderedPoints = 4;
/// Halving stops after this many steps that leave nearly all the points. One or two may be chance.
constexpr int kMostStalledHalvings = 3;

/// The size of the body where every cat takes its middle piece, which for a pad is the tensor.
int64_t size_of_one_piece(const Trace& trace, const graph::Graph& graph) {
  std::vector<bool> needed(trace.uses.size());
  for (const int root : trace.roots) needed[root] = true;
  int64_t size = std::ssize(trace.roots);
  for (size_t k = trace.uses.size(); k-- > 0;) {
    const Use& use = trace.uses[k];
    if (!needed[k]) continue;
    if (!use.boundaries.empty()) {
      needed[use.operands[use.operands.size() / 2]] = true;
      continue;
    }
    size += graph::code_size(cost(use, graph));
    for (const int operand : use.operands) needed[operand] = true;
  }
  return size;
}

std::optional<Expr> change_point(const Expr& test, sym::Symbol variable, const sym::Scope& scope) {
  for (const sym::LoopRange& loop : scope.loops() | std::views::reverse) {
    if (loop.variable == variable) break;
    if (test.contains(loop.variable)) return std::nullopt;
  }
  const std::optional<sym::Linear> line = sym::as_linear(test, variable);
  if (!line || line->slope == 0 || !line->slope.is_constant() || sym::has_lookup(test))
    return std::nullopt;
  if (line->slope.constant_term() > 0) return sym::ceil_div(-line->rest, line->slope);
  return sym::floor_div(line->rest, -line->slope) + 1;
}

}  // namespace

std::vector<Expr> change_points(const Trace& trace, sym::Symbol variable, const sym::Scope& scope) {
  std::vector<Expr> points;
  for (const Expr& test : trace.boundaries()) {
    if (const auto point = change_point(test, variable, scope)) points.push_back(*point);
  }
  return points;
}

std::vector<Expr> boundaries_in(const Schedule& schedule, Anchor place, const sym::Scope& scope) {
  const Axis& axis = schedule[place.stage].axes[place.depth];
  std::vector<Expr> points;
  if (!axis.is_partitioned) return points;
  for (const int stage : schedule.stages_within({place.stage, place.depth + 1})) {
    const sym::Scope inside = schedule.scope_of_body(stage, scope);
    const std::vector<Expr> own =
        change_points(schedule.trace(stage, inside), axis.variable, inside);
    points.insert(points.end(), own.begin(), own.end());
  }
  return points;
}

std::optional<Expr> Halving::choose(std::vector<Expr> points) {
  std::erase_if(points, [&](const Expr& point) { return std::ranges::count(used_, point) != 0; });
  // A point that cannot be proved to lie in one half stays in both, and so doubles the pieces.
  const size_t count = std::set(points.begin(), points.end()).size();
  if (count > kMostUnorderedPoints && count > last_count_ - last_count_ / 4) ++stalls_;
  last_count_ = count;
  if (points.empty() || stalls_ == kMostStalledHalvings) return std::nullopt;
  return used_.emplace_back(points[points.size() / 2]);
}

std::vector<int> cut_wide_cat(Schedule& schedule, int stage) {
  const sym::Scope scope = schedule.scope_of_body(stage);
  const Trace trace = schedule.trace(stage, scope);
  for (int axis = 0; axis < schedule[stage].rank(); ++axis) {
    const Axis loop = schedule[stage].axes[axis];
    const int64_t extent = schedule.example(loop.extent);
    std::map<int64_t, Expr> points;
    for (const Expr& point : change_points(trace, loop.variable, scope)) {
      if (point.varies()) continue;
      const int64_t place = schedule.example(point);
      if (place > 0 && place < extent) points.emplace(place, point);
    }
    if (points.size() <= kMostPiecesInStage) continue;
    std::vector<int> parts = {stage};
    for (size_t count = 0; const auto& [place, point] : points | std::views::reverse) {
      if (++count % kMostPiecesInStage == 0) parts.push_back(schedule.cut(stage, axis, point));
    }
    return parts;
  }
  return {};
}

void partition_at_pieces(Schedule& schedule, int stage) {
  // Stages that share these loops are copied with them.
  std::vector<std::set<Expr>> points(schedule[stage].rank());
  int64_t size = 0;
  for (const int member : schedule.stages_within({stage, 1})) {
    const sym::Scope scope = schedule.scope_of_body(member);
    const Trace trace = schedule.trace(member, scope);
    size += size_of_one_piece(trace, schedule.graph());
    for (int axis = 0; const Axis& loop : schedule[stage].axes) {
      const std::vector<Expr> own = change_points(trace, loop.variable, scope);
      points[axis++].insert(own.begin(), own.end());
    }
  }

  // Masks cost most in the loop with the most pieces, and then in the innermost.
  std::vector<int> order = natural_order(points.size());
  std::ranges::sort(order, std::greater(),
                    [&](int axis) { return std::pair(points[axis].size(), axis); });
  for (const int axis : order) {
    const int64_t pieces = std::ssize(points[axis]) + 1;
    if (pieces == 1 || (axis != order.front() && size * pieces > kCodeBudget)) continue;
    size *= pieces;
    schedule.partition(stage, axis);
  }
}

}  // namespace frit::schedule
