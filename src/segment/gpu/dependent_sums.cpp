#include "segment/gpu/dependent_sums.h"

namespace frit::segment {
namespace {

/// `x - broadcast(by)`, where `by` has the shape of `x`, but extent 1 along the rows.
struct RowShift {
  Value x;
  Value by;
};

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool keeps_values(const Graph& graph, const Node& node) {
  if (node.applies(Op::Cast)) {
    return is_floating(node.dtype) && is_floating(graph[node.operands[0]].dtype);
  }
  return node.is<graph::Reshape, graph::Broadcast>() &&
         without_ones(node.shape) == without_ones(graph[node.operands[0]].shape);
}

/// What `difference` subtracts from the rows along `axes`, if it is of that form.
std::optional<RowShift> find_row_shift(const Graph& graph, Value difference,
                                       const std::vector<int>& axes) {
  const Node& node = graph[difference];
  if (!node.applies(Op::Sub) || !graph[node.operands[1]].is<graph::Broadcast>()) {
    return std::nullopt;
  }
  const RowShift shift{node.operands[0], graph[node.operands[1]].operands[0]};
  Shape reduced = node.shape;
  for (const int axis : axes) reduced[axis] = 1;
  return graph[shift.by].shape == reduced ? std::optional(shift) : std::nullopt;
}

/// What `value` was before any axes of extent 1 came or went, and any casts among floats.
Value underlying(const Graph& graph, Value value) {
  while (keeps_values(graph, graph[value])) value = graph[value].operands[0];
  return value;
}

bool is_count(const Graph& graph, Value number, const Expr& count) {
  while (graph[number].applies(Op::Cast)) number = graph[number].operands[0];
  const Node& node = graph[number];
  if (const auto* size = node.as<graph::SizeValue>()) return size->value == count;
  const auto* constant = node.as<graph::Constant>();
  return constant != nullptr && count.is_constant() &&
         constant->value == Literal::of(count.constant_term(), node.dtype);
}

bool is_maximum(const Node& node) {
  const auto* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->combiner == Op::Max;
}

/// The maximum that `shift` is, but where a constant replaces it. Any other shift might be -inf
/// beside a finite maximum, and then does not factor.
std::optional<Value> maximum_behind(const Graph& graph, Value shift) {
  Value source = underlying(graph, shift);
  if (graph[source].applies(Op::Where) && graph[graph[source].operands[1]].is<graph::Constant>()) {
    source = underlying(graph, graph[source].operands[2]);
  }
  const bool matches = is_maximum(graph[source]) && graph[source].shape == graph[shift].shape;
  return matches ? std::optional(source) : std::nullopt;
}

}  // namespace

Expr row_length(const Shape& shape, const std::vector<int>& axes) {
  Expr length = 1;
  for (const int axis : axes) length = length * shape[axis];
  return length;
}

std::optional<CentredSum> find_centred_sum(const Graph& graph, Value sum) {
  const Node& node = graph[sum];
  const auto& reduce = std::get<Reduce>(node.operation);
  if (reduce.combiner != Op::Add || node.dtype != DType::Float32) return std::nullopt;
  const Node& operand = graph[node.operands[0]];
  const bool is_squared = operand.applies(Op::Mul) && operand.operands[0] == operand.operands[1];
  const std::optional<RowShift> shift =
      find_row_shift(graph, is_squared ? operand.operands[0] : node.operands[0], reduce.axes);
  if (!shift) return std::nullopt;

  const Node& mean = graph[underlying(graph, shift->by)];
  if (!mean.applies(Op::Div) ||
      !is_count(graph, mean.operands[1], row_length(graph[shift->x].shape, reduce.axes))) {
    return std::nullopt;
  }
  const Value total = underlying(graph, mean.operands[0]);
  if (graph[total].operation != node.operation || graph[total].operands[0] != shift->x) {
    return std::nullopt;
  }
  return CentredSum{.x = shift->x, .centre = shift->by, .is_squared = is_squared};
}

Value CentredSums::add(const CentredSum& sum, const std::vector<int>& axes, const AddSum& add_sum) {
  const std::pair key(sum.x, axes);
  if (!known_.contains(key)) known_[key] = add_moments(sum.x, axes, add_sum);
  const auto [origin, total, squares] = known_.at(key);

  const Value count = graph_.add(graph::SizeValue{row_length(graph_[sum.x].shape, axes)});
  const Value centre = graph_.apply(Op::Sub, {graph_.cast(sum.centre, DType::Float64), origin});
  const Value deviations = graph_.apply(
      Op::Sub, {total, graph_.apply(Op::Mul, {graph_.cast(count, DType::Float64), centre})});
  if (!sum.is_squared) return graph_.cast(deviations, DType::Float32);
  const Value excess = graph_.apply(Op::Mul, {centre, graph_.apply(Op::Add, {total, deviations})});
  return graph_.cast(graph_.apply(Op::Sub, {squares, excess}), DType::Float32);
}

CentredSums::Moments CentredSums::add_moments(Value x, const std::vector<int>& axes,
                                              const AddSum& add_sum) {
  Value first = x;
  for (const int axis : axes)
    first = graph_.add(graph::Slice{.axis = axis, .start = 0, .extent = 1}, {first});
  const Value origin = graph_.cast(first, DType::Float64);
  const Value spread = graph_.add(graph::Broadcast{graph_[x].shape}, {origin});
  const Value offset = graph_.apply(Op::Sub, {graph_.cast(x, DType::Float64), spread});
  return {origin, add_sum(offset), add_sum(graph_.apply(Op::Mul, {offset, offset}))};
}

std::optional<Value> add_sum_of_exponentials(Graph& graph, const Reduce& sum, Value operand) {
  if (sum.combiner != Op::Add || !graph[operand].applies(Op::Exp)) return std::nullopt;
  const std::optional<RowShift> shifted =
      find_row_shift(graph, graph[operand].operands[0], sum.axes);
  if (!shifted) return std::nullopt;
  const auto [x, shift] = *shifted;
  const std::optional<Value> maximum = maximum_behind(graph, shift);
  if (!maximum) return std::nullopt;

  const Value below = graph[*maximum].operands[0];
  const bool is_split = below != x;
  const Value first = is_split ? below : *maximum;
  if (!is_maximum(graph[first]) || graph[first].operands[0] != x) return std::nullopt;

  Reduce running = *graph[first].as<Reduce>();
  running.combiner = Op::Add;
  running.sums_exponentials = true;
  const Value partial = graph.add(std::move(running), {x});
  const auto rescaled = [&](Value total, Value from, Value to) {
    return graph.apply(Op::Mul, {total, graph.apply(Op::Exp, {graph.apply(Op::Sub, {from, to})})});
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
