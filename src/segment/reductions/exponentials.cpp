#include "segment/reductions/exponentials.h"

#include <utility>
#include <vector>

#include "segment/reductions/row_values.h"

namespace frit::segment {
namespace {

using graph::Graph;
using graph::Op;
using graph::Reduce;
using graph::Value;

bool is_maximum(const graph::Node& node) {
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->combiner == Op::Max;
}

/// The maximum that `shift` is, but where a constant replaces it. Any other shift might be -inf
/// beside a finite maximum, and then does not factor.
std::optional<Value> maximum_behind(const Graph& graph, Value shift) {
  Value source = before_renaming(graph, shift);
  if (graph[source].applies(Op::Where) && graph[graph[source].operands[1]].is<graph::Constant>()) {
    source = before_renaming(graph, graph[source].operands[2]);
  }
  const bool matches = is_maximum(graph[source]) && graph[source].shape == graph[shift].shape;
  return matches ? std::optional(source) : std::nullopt;
}

}  // namespace

std::optional<Value> add_sum_of_exponentials(Graph& graph, const Reduce& sum, Value terms) {
  if (sum.combiner != Op::Add || !graph[terms].applies(Op::Exp)) return std::nullopt;
  const std::optional<RowShift> shifted = find_row_shift(graph, graph[terms].operands[0], sum.axes);
  if (!shifted) return std::nullopt;
  const auto [x, shift] = *shifted;
  const std::optional<Value> maximum = maximum_behind(graph, shift);
  if (!maximum) return std::nullopt;

  const Value below = graph[*maximum].operands[0];
  const bool is_split = below != x;
  const Value first = is_split ? below : *maximum;
  if (!is_maximum(graph[first]) || graph[first].operands[0] != x) return std::nullopt;

  const auto apply = [&](Op op, std::vector<Value> operands) {
    return graph.add(graph::Elementwise{op}, std::move(operands));
  };
  Reduce running = *graph[first].as<Reduce>();
  running.combiner = Op::Add;
  running.sums_exponentials = true;
  const Value partial = graph.add(std::move(running), {x});
  const auto rescaled = [&](Value total, Value from, Value to) {
    return apply(Op::Mul, {total, apply(Op::Exp, {apply(Op::Sub, {from, to})})});
  };
  if (!is_split) return rescaled(partial, first, shift);

  // Both come from the kernel that reads the blocks.
  const graph::Boundary stored{"it holds partial results, which a second stage reduces"};
  const Value totals = graph.add(stored, {partial});
  const Value maxima = graph.add(stored, {first});
  const Value spread = graph.add(graph::Broadcast{graph[first].shape}, {shift});
  const Reduce second{Op::Add, graph[*maximum].as<Reduce>()->axes};
  return graph.add(second, {rescaled(totals, maxima, spread)});
}

}  // namespace frit::segment
