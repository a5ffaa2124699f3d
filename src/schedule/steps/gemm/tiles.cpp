#include "schedule/steps/gemm/tiles.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "schedule/ir/access.h"
#include "schedule/ir/named_loops.h"
#include "schedule/steps/cancel_reshapes.h"
#include "schedule/steps/loop_order.h"
#include "support/rounding.h"
#include "symbolic/rewrite.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;
using Loop = NamedLoops::Loop;

std::vector<Loop> variables_along(const Schedule& schedule, GemmAxis which) {
  std::vector<Loop> loops;
  for (const Axis& axis : loops_along(schedule, which)) loops.push_back(axis.variable);
  return loops;
}

/// N, unless the largest output that has a fixed layout is contiguous along M.
GemmAxis stored_axis(const Schedule& schedule) {
  const std::vector<Loop> rows = variables_along(schedule, GemmAxis::M);
  const std::vector<Loop> columns = variables_along(schedule, GemmAxis::N);
  if (rows.empty() || columns.empty()) return rows.empty() ? GemmAxis::N : GemmAxis::M;
  std::vector<Access> stores = accesses(schedule, 0);
  std::erase_if(stores, [&](const Access& access) {
    return !access.is_store || schedule.segment().has_free_layout(access.buffer.position);
  });
  if (stores.empty()) return GemmAxis::N;
  const Expr offset = std::ranges::max(stores, {}, &Access::bytes).offset;
  const sym::Scope scope = schedule.scope_of_body(0);
  const auto stride = [&](Loop loop) {
    return std::abs(scope.example_at_start(sym::Substitution(loop, 1)(offset) - offset));
  };
  return stride(rows.front()) < stride(columns.front()) ? GemmAxis::M : GemmAxis::N;
}

/// How many iterations of a loop a tile takes, if each covers `inside` elements of its edge.
Expr iterations_in_tile(const Expr& extent, const Expr& inside, TileEdge edge) {
  if (!inside.is_constant()) return sym::floor_div(edge.most, inside);
  const int64_t most = edge.most / inside.constant_term();
  const int64_t wanted = edge.unit / std::gcd(edge.unit, inside.constant_term());
  const int64_t unit = wanted <= most ? wanted : 1;
  if (!extent.is_constant()) return most / unit * unit;
  const int64_t iterations = extent.constant_term();
  const int64_t tiles = divide_up(iterations, most / unit * unit);
  return divide_up(divide_up(iterations, tiles + tiles % 2), unit) * unit;
}

/// Splits one of the loops along M, or N, and gives those that are then inside a tile.
std::vector<Loop> tile_axis(Schedule& schedule, TileEdge edge) {
  NamedLoops loops(schedule, 0);
  const std::vector<Loop> along = variables_along(schedule, edge.which);
  std::vector<Loop> within;
  Expr inside = 1;
  for (size_t k = along.size(); k-- > 0;) {
    const Expr extent = loops.extent(along[k]);
    // The outermost factor is the one that varies from call to call, so it gets no guard.
    const bool may_fit = k > 0 || (inside * extent).is_constant();
    if (!may_fit || !schedule.holds(edge.most - inside * extent)) {
      const Expr iterations = iterations_in_tile(extent, inside, edge);
      if (iterations != 1) within.insert(within.begin(), loops.split(along[k], iterations).inner);
      break;
    }
    within.insert(within.begin(), along[k]);
    inside = inside * extent;
  }
  return within;
}

}  // namespace

std::vector<Value> products_in(const graph::Graph& graph) {
  std::vector<Value> products;
  for (Value value{0}; value.id < graph.size(); ++value.id) {
    if (graph[value].is<graph::Matmul>()) products.push_back(value);
  }
  return products;
}

std::vector<Axis> loops_along(const Schedule& schedule, GemmAxis which, int depth) {
  const Index& index = schedule.product_index();
  const Expr& position = index[axis_of(which, static_cast<int>(index.size()))];
  std::vector<Axis> loops(schedule[0].axes.begin() + depth, schedule[0].axes.end());
  std::erase_if(loops, [&](const Axis& axis) { return !position.contains(axis.variable); });
  return loops;
}

const Expr& extent_of(const Schedule& schedule, GemmAxis which) {
  const graph::Node& product = schedule.graph()[products_in(schedule.graph()).front()];
  return product.shape[axis_of(which, product.rank())];
}

GemmAxis arrange_product_loops(Schedule& schedule, bool cancels) {
  const GemmAxis which = stored_axis(schedule);
  const std::vector<Loop> along = variables_along(schedule, which);
  NamedLoops(schedule, 0).move_innermost(along);
  if (cancels && !along.empty()) cancel_reshapes(schedule, {0, schedule[0].rank() - 1});
  lay_out_like_loops(schedule, 0);
  return which;
}

TileDepths tile_products(Schedule& schedule, TileEdge outer, TileEdge inner) {
  NamedLoops loops(schedule, 0);
  std::vector<Loop> within = tile_axis(schedule, outer);
  for (const Loop loop : tile_axis(schedule, inner)) within.push_back(loop);
  std::ranges::sort(within, {}, [&](Loop loop) { return loops.position(loop); });

  std::vector<Loop> order;
  const auto add_tile_loops = [&](GemmAxis which) {
    for (const Loop loop : variables_along(schedule, which)) {
      if (std::ranges::count(within, loop) == 0) order.push_back(loop);
    }
    return static_cast<int>(order.size());
  };
  const int outer_count = add_tile_loops(outer.which);
  const int count = add_tile_loops(inner.which);
  order.insert(order.end(), within.begin(), within.end());
  loops.move_innermost(order);
  const int batch = schedule[0].rank() - static_cast<int>(order.size());
  return {.band = batch + outer_count, .tile = batch + count};
}

int64_t balanced_part(int64_t extent, int64_t most, int64_t unit) {
  return divide_up(divide_up(extent, divide_up(extent, most / unit * unit)), unit) * unit;
}

}  // namespace frit::schedule
