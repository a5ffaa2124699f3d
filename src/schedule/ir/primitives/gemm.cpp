// The primitives for GEMMs.

#include <numeric>
#include <ranges>
#include <utility>

#include "schedule/ir/epilogue.h"
#include "schedule/ir/schedule.h"
#include "support/fail.h"
#include "symbolic/rewrite.h"
#include "symbolic/simplify.h"
#include "target/target.h"

namespace frit::schedule {
namespace {

using graph::Value;
using sym::Expr;

/// A packed K is rounded up to a multiple of this, which keeps panels on cache lines.
constexpr int64_t kPackedKMultiple = kCacheLineBytes / sizeof(float);

/// The consecutive positions that an index takes in some loops.
struct Interval {
  Expr first;
  Expr length;
};

/// `position` rises with each of `loops`, and leaves no gap.
Interval interval_of(const Expr& position, std::span<const Axis> loops) {
  Expr first = position;
  Expr last = position;
  for (const Axis& loop : loops | std::views::reverse) {
    first = sym::Substitution(loop.variable, 0)(first);
    last = sym::Substitution(loop.variable, loop.extent - 1)(last);
  }
  return {first, last - first + 1};
}

Expr rounded_up(const Expr& count, int64_t multiple) {
  return sym::ceil_div(count, multiple) * multiple;
}

}  // namespace

bool Schedule::start_from_products() {
  Epilogues epilogues(graph(), *assumptions_);
  if (!epilogues.cover_graph().empty()) return false;
  const graph::Shape& shape = epilogues[graph().outputs().front().value].product_shape;
  variable_count_ = static_cast<int>(shape.size());
  Stage& stage = stages_.emplace_back();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) stage.axes.push_back({product_variable(axis), shape[axis]});
  }
  product_index_ = product_element(shape);
  for (int position = 0; const graph::Output& output : graph().outputs()) {
    stage.results.push_back(output_result(position++, epilogues[output.value].index));
  }
  return true;
}

int Schedule::compute_product_at(Value product, int depth, GemmAxis inner) {
  const graph::Node& node = graph()[product];
  const int rank = node.rank();
  Stage stage{.anchor = Anchor{0, depth}};
  Window window{.order = natural_order(rank)};
  if (inner == GemmAxis::M) std::swap(window.order[rank - 2], window.order[rank - 1]);
  Index destination;
  for (int axis = 0; axis < rank; ++axis) {
    const Interval run =
        interval_of(product_index_[axis], std::span(stages_[0].axes).subspan(depth));
    window.corner.push_back(run.first);
    window.extents.push_back(without_short_tiles(run.length));
    destination.push_back(run.first);
    if (axis < rank - 2) {
      if (run.length != 1) fail("compute_product_at: a loop over the batch is inside that place");
      continue;
    }
    stage.axes.push_back({new_variable(), run.length});
    destination.back() = run.first + stage.axes.back().variable;
  }
  stage.axes.push_back({new_variable(), graph()[node.operands[0]].shape.back(), Role::Reduced});

  Element first{node.operands[0], destination};
  Element second{node.operands[1], destination};
  first.index[rank - 1] = second.index[rank - 2] = stage.axes.back().variable;
  add_scratch_result(stage, product, std::move(first), std::move(destination), std::move(window))
      .kind = Result::Contract{std::move(second), node.as<graph::Matmul>()->skips_zeros};
  stages_[0].sources.push_back(stage_count());
  stages_.push_back(std::move(stage));
  return stage_count() - 1;
}

bool Schedule::assume_multiple(int stage, int axis, int64_t multiple) {
  Expr& extent = plain_axis("assume_multiple", stage, axis).extent;
  if (extent.varies() || !holds(-sym::mod(extent, multiple))) return false;
  extent = sym::floor_div(extent, multiple) * multiple;
  return true;
}

bool Schedule::group_k(int stage, int axis, int count) {
  Axis& loop = plain_axis("group_k", stage, axis);
  auto* contract = stages_[stage].results.front().as<Result::Contract>();
  if (contract == nullptr || loop.role != Role::Reduced)
    fail("group_k: loop {} is not over the K of a GEMM", axis);
  if (!assume_multiple(stage, axis, count)) return false;
  loop.extent = sym::floor_div(loop.extent, count);
  contract->k_at_once = count;
  substitute(loop.variable, loop.variable * Expr(count));
  return true;
}

int Schedule::pack(int stage, GemmAxis which, Anchor anchor, Panels panels) {
  Result& product = stages_[stage].results.front();
  auto& contract = std::get<Result::Contract>(product.kind);
  Element& operand = which == GemmAxis::M ? product.element : contract.factor;
  const graph::Node& node = graph()[operand.value];
  const int line_axis = axis_of(which, node.rank());
  const int k_axis = axis_of(other(which), node.rank());
  const sym::Scope outer = scope_at(anchor);
  std::vector<Axis> inside = loops_around(stage);
  inside.erase(inside.begin(), inside.begin() + std::ssize(outer.loops()));
  for (Axis& loop : inside) loop.extent = loop.full_extent();

  const int64_t k_at_once = contract.k_at_once;
  const Interval lines = interval_of(product.destination[line_axis], inside);
  Interval k_range = interval_of(operand.index[k_axis], inside);
  k_range.length = k_range.length + k_at_once - 1;
  const auto within_tensor = [&](const Interval& run, int axis) {
    // A proof about an extent that varies would guard on its being a multiple of the tile.
    const Expr rest = node.shape[axis] - run.first;
    if (axis == k_axis && sym::exact_quotient(rest, run.length)) return run.length;
    return node.shape[axis].is_constant() ? outer.min(run.length, rest)
                                          : sym::min(run.length, rest);
  };
  const Expr line_count = within_tensor(lines, line_axis);
  const int64_t width = panels.width;
  const int64_t group = width > 1 ? k_at_once : 1;

  // A spare cache line keeps the rows of a plain copy out of one another's cache sets.
  const Expr k_room =
      rounded_up(k_range.length, kPackedKMultiple) + (width > 1 ? 0 : kPackedKMultiple);
  const Window window{
      Index(4),
      {sym::ceil_div(lines.length, width), sym::floor_div(k_room, group), width, group},
      natural_order(4)};
  Stage copy{.anchor = anchor};
  const auto add_loop = [&](const Expr& extent) -> Expr {
    return copy.axes.emplace_back(Axis{new_variable(), extent}).variable;
  };
  const bool is_ragged = !sym::is_multiple(line_count, width);
  const Expr panel = add_loop(sym::ceil_div(line_count, width));
  const int64_t k_unit = std::lcm(panels.k_multiple, group);
  const Expr k =
      add_loop(sym::floor_div(within_tensor(k_range, k_axis), k_unit) * (k_unit / group));
  const Expr line =
      width > 1 ? add_loop(is_ragged ? sym::min(width, line_count - panel * width) : width) : 0;
  const Expr member = group > 1 ? add_loop(group) : 0;
  Element source = operand;
  source.index[line_axis] = lines.first + panel * width + line;
  source.index[k_axis] = k_range.first + k * group + member;
  BufferLayout& packed =
      add_scratch_result(copy, operand.value, std::move(source), {panel, k, line, member}, window)
          .layout;
  packed.dtype = panels.dtype.value_or(node.dtype);
  if (is_ragged) {
    const Expr panel_size = k_room * width;
    packed.cleared = {sym::floor_div(line_count, width) * panel_size,
                      sym::ceil_div(line_count, width) * panel_size};
  }

  // A panel has room for the lines that a rounded loop adds. A plain copy repeats its last.
  const sym::Scope scope = scope_of_body(stage);
  const Expr& position = width > 1 ? product.destination[line_axis] : operand.index[line_axis];
  const sym::Division place = sym::divide(position - lines.first, width, scope);
  const Expr step = sym::divide(operand.index[k_axis] - k_range.first, group, scope).quotient;
  operand.index = {place.quotient, step, place.remainder, 0};
  operand.copy = packed;
  stages_.push_back(std::move(copy));
  return stage_count() - 1;
}

int Schedule::pack_by_loops(int stage, GemmAxis which, Anchor anchor, std::vector<double> factors) {
  Result& product = stages_[stage].results.front();
  auto& contract = std::get<Result::Contract>(product.kind);
  Element& operand = which == GemmAxis::M ? product.element : contract.factor;
  const int line_axis = axis_of(which, graph()[operand.value].rank());
  const Window& tile = product.layout.window.value();
  const Expr first_line = tile.corner[line_axis];
  const Expr lines =
      sym::min(tile.extents[line_axis], graph()[operand.value].shape[line_axis] - first_line);

  Stage copy{.axes = {{new_variable(), lines}}, .anchor = anchor};
  Index read = {operand.index[line_axis] - first_line};
  Index written = {copy.axes[0].variable};
  Index summed = written;
  graph::Shape extents = {tile.extents[line_axis]};
  sym::Substitution rename;
  int lane_axis = 0;
  for (const Axis& loop : stages_[stage].axes) {
    if (loop.role != Role::Reduced) continue;
    const bool is_unrolled = loop.binding == Binding::Unroll;
    if (loop.binding == Binding::Vector) lane_axis = copy.rank();
    read.emplace_back(loop.variable);
    written.emplace_back(new_variable());
    rename.set(loop.variable, written.back());
    summed.push_back(is_unrolled ? 0 : written.back());
    extents.push_back(loop.full_extent());
    copy.axes.push_back({.variable = written.back().as_symbol().value(),
                         .extent = rename(loop.extent),
                         .role = is_unrolled ? Role::Reduced : Role::Parallel,
                         .binding = loop.binding,
                         .lanes = loop.lanes});
  }
  Window window{Index(extents.size()), extents, natural_order(extents.size())};
  std::erase(window.order, lane_axis);
  window.order.push_back(lane_axis);

  Element source = operand;
  for (Expr& position : source.index) position = rename(position);
  source.index[line_axis] = first_line + written[0];
  operand.index = std::move(read);
  operand.copy = add_scratch_result(copy, operand.value, source, written, window).layout;
  add_scratch_result(copy, operand.value, source, written, window).kind =
      Result::Store{std::move(factors)};
  add_scratch_result(copy, operand.value, source, summed, window).kind = Result::Reduce{};
  contract.word_copies = {which, copy.results[1].layout.buffer, copy.results[2].layout.buffer};
  stages_.push_back(std::move(copy));
  return stage_count() - 1;
}

}  // namespace frit::schedule
