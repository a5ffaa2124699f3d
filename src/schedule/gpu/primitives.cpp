// The primitives that only GPUs have.

#include <algorithm>
#include <bit>

#include "schedule/gpu/teams.h"
#include "schedule/ir/schedule.h"
#include "support/fail.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

/// Whether a scatter's updates are `source[table[indices]]`, and so equal wherever their indices
/// are.
bool updates_follow_indices(const graph::Graph& graph, const graph::Node& scatter) {
  const graph::Operation gather = graph::Gather{scatter.as<graph::Scatter>()->axis};
  const auto indices_of = [&](const graph::Node& node) {
    const graph::Node& indices = graph[node.operands[1]];
    const bool is_spread =
        indices.is<graph::Broadcast>() && graph[indices.operands[0]].rank() == indices.rank();
    return is_spread ? indices.operands[0] : node.operands[1];
  };
  const graph::Node& updates = graph[scatter.operands[2]];
  if (updates.operation != gather) return false;
  const graph::Node& positions = graph[indices_of(updates)];
  return positions.operation == gather && (positions.operands[1] == indices_of(scatter) ||
                                           positions.operands[1] == scatter.operands[1]);
}

}  // namespace

void Schedule::distribute(int stage, int axis, int threads, int rounds) {
  Axis& loop = stages_[stage].axes.at(axis);
  if (loop.is_threaded || loop.binding == Binding::Unroll) {
    fail("distribute: loop {} is already bound to {}", axis, binding_name(loop));
  }
  if (!std::has_single_bit(static_cast<unsigned>(threads))) {
    fail("distribute: {} threads is not a power of two", threads);
  }
  if (loop.role == Role::Sequential && threads > 1 &&
      (axis + 1 != stages_[stage].rank() || !stages_[stage].fills_scratch())) {
    fail("distribute: the iterations of loop {} must run in order", axis);
  }
  const int64_t one_by_one = loop.peeled != 0 ? loop.lanes - 1 : 0;
  const int64_t capacity = int64_t{threads} * loop.lanes * rounds + one_by_one;
  if (rounds > 0 && !assumptions_->holds(capacity - loop.full_extent())) {
    fail("distribute: loop {} has more than {} iterations", axis, capacity);
  }
  require_no_anchor_between("distribute", stage, axis, stages_[stage].rank());
  loop.threads = threads;
  loop.rounds = rounds;
}

void Schedule::batch(int stage, int axis, int rounds) {
  Axis& loop = stages_[stage].axes.at(axis);
  if (loop.is_threaded || loop.binding == Binding::Unroll || loop.rounds > 0 || rounds < 1) {
    fail("batch: the rounds of loop {} cannot be taken {} at a time", axis, rounds);
  }
  require_no_anchor_between("batch", stage, axis, stages_[stage].rank());
  loop.batch = rounds;
}

void Schedule::peel(int stage, int axis, const sym::Expr& start) {
  const sym::Scope scope = scope_of_body(stage);
  Axis& loop = stages_[stage].axes.at(axis);
  if (loop.binding != Binding::Vector || loop.is_threaded) {
    fail("peel: loop {} is not a vector loop within a team", axis);
  }
  for (const Axis& own : stages_[stage].axes) {
    if (!own.is_threaded && start.contains(own.variable)) {
      fail("peel: the start {} changes with the loop over {}", start, own.variable);
    }
  }
  loop.peeled = sym::ceil_div(start, loop.lanes) * loop.lanes - start;
  for (Result& result : stages_[stage].results) {
    if (!result.layout.window ||
        !result.layout.offset(result.destination, scope).contains(loop.variable))
      continue;
    result.layout.margin = loop.lanes;
    result.layout.origin = result.layout.origin + loop.lanes - loop.peeled;
  }
}

bool Schedule::scatter_in_any_order(int stage) {
  Result& result = stages_[stage].results.front();
  auto* scatter = result.as<Result::Scatter>();
  if (scatter == nullptr ||
      !(scatter->combiner || updates_follow_indices(graph(), graph()[result.tensor]))) {
    return false;
  }
  scatter->is_atomic = scatter->combiner.has_value();
  for (Axis& axis : stages_[stage].axes) axis.role = Role::Parallel;
  return true;
}

void Schedule::swizzle(int stage, int64_t period) {
  if (!stages_[stage].fills_scratch()) fail("swizzle: stage {} writes outputs", stage);
  for (Result& result : stages_[stage].results) result.layout.swizzle_period = period;
}

void Schedule::multiply_in_block(int stage, Staging staging, int down, int across) {
  Stage& found = stages_[stage];
  if (!found.multiplies() || found.rank() != 3) {
    fail("multiply_in_block: stage {} is not the three loops of a product", stage);
  }
  Result& product = found.results.front();
  const bool on_tensor_cores = staging.is_for_tensor_cores();
  if (staging.dtype != graph()[on_tensor_cores ? product.element.value : product.tensor].dtype) {
    fail("multiply_in_block: the operands cannot be multiplied as {}", staging.dtype);
  }
  const int64_t least = on_tensor_cores ? kMatrixEdge : kWidestAccessBytes / size_of(staging.dtype);
  for (const int64_t edge : {staging.m / down, staging.n / across, staging.k}) {
    if (edge < least || !std::has_single_bit<uint64_t>(edge)) {
      fail("multiply_in_block: a part has an edge of {}, not a power of two from {}", edge, least);
    }
  }
  Window& window = product.layout.window.value();
  const std::span<sym::Expr> edges = std::span(window.extents).last(2);
  if (!assumptions_->holds(sym::min(staging.m - edges[0], staging.n - edges[1]))) {
    fail("multiply_in_block: the tile is larger than {} by {}", staging.m, staging.n);
  }

  // With a little to spare in each row, the threads that store several rows at once use every bank.
  const bool lies_by_rows = window.order.back() + 1 == std::ssize(window.order);
  edges[0] = staging.m + (lies_by_rows ? 0 : kMatrixEdge / 4);
  edges[1] = staging.n + (lies_by_rows && on_tensor_cores ? kMatrixEdge / 2 : 0);
  product.layout.fit_window();
  for (int axis = 0; axis < found.rank() && on_tensor_cores; ++axis) {
    plain_axis("multiply_in_block", stage, axis).binding = Binding::Matrix;
  }
  found.axes[0].threads = down;
  found.axes[1].threads = across * (on_tensor_cores ? kWarpThreads : 1);
  product.as<Result::Contract>()->staging = staging;
}

bool Schedule::reduce_across(int stage, int host) {
  Stage& guest = stages_[stage];
  const auto reduces = [](const Result& result) {
    return result.is<Result::Reduce>() && !result.is_partial();
  };
  if (stages_[host].fills_scratch() || guest.anchor != stages_[host].anchor ||
      hosts_stages(stage) || !std::ranges::all_of(guest.results, reduces)) {
    return false;
  }
  // The totals come too late for the stages that run at this place.
  const auto is_total = [&](const Use& use) {
    return std::ranges::count(guest.results, use.value, &Result::tensor) != 0;
  };
  for (const int neighbour : stages_at(guest.anchor.value())) {
    for (const int reader : stages_within({neighbour, 0})) {
      if (std::ranges::any_of(trace(reader, Reductions::SeenThrough).uses, is_total)) return false;
    }
  }

  sym::Substitution rename;
  std::vector<sym::Symbol> replaced;
  for (const Axis& loop : guest.axes) {
    if (loop.role != Role::Reduced) continue;
    if (std::ssize(replaced) == stages_[host].rank()) return false;
    const Axis& theirs = stages_[host].axes[replaced.size()];
    if (rename(loop.extent) != theirs.extent || theirs.binding != Binding::Serial) return false;
    rename.set(loop.variable, theirs.variable);
    replaced.push_back(loop.variable);
  }
  for (const sym::Symbol variable : replaced) substitute(variable, rename(variable));
  std::erase_if(guest.axes, [](const Axis& loop) { return loop.role == Role::Reduced; });
  guest.anchor = Anchor{host, static_cast<int>(replaced.size())};
  guest.spans_host = true;
  return true;
}

}  // namespace frit::schedule
