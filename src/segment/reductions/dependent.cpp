#include "segment/reductions/dependent.h"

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

/// Whether `value` is a plain reduction of `x` along `axes`.
bool reduces(const Graph& graph, Value value, Op combiner, Value x, const std::vector<int>& axes) {
  return graph[value].operation == graph::Operation(Reduce{combiner, axes}) &&
         graph[value].operands[0] == x;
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

std::optional<BelowMaximum> find_below_maximum(const Graph& graph, Value difference,
                                               const std::vector<int>& axes) {
  const std::optional<RowShift> shift = find_row_shift(graph, difference, axes);
  if (!shift) return std::nullopt;
  Value source = underlying(graph, shift->by);
  if (graph[source].applies(Op::Where) && graph[graph[source].operands[1]].is<graph::Constant>()) {
    source = underlying(graph, graph[source].operands[2]);
  }
  if (!reduces(graph, source, Op::Max, shift->x, axes)) return std::nullopt;
  return BelowMaximum{.x = shift->x, .maximum = source, .shift = shift->by};
}

std::optional<BelowMaximum> find_sum_of_exponentials(const Graph& graph, Value sum) {
  const auto& reduce = std::get<Reduce>(graph[sum].operation);
  const Node& operand = graph[graph[sum].operands[0]];
  if (reduce.combiner != Op::Add || reduce.blocks || !operand.applies(Op::Exp)) return std::nullopt;
  return find_below_maximum(graph, operand.operands[0], reduce.axes);
}

std::optional<PickAtExtreme> find_pick_at_extreme(const Graph& graph, Value reduction) {
  const auto& reduce = std::get<Reduce>(graph[reduction].operation);
  const Node& choice = graph[graph[reduction].operands[0]];
  if ((reduce.combiner != Op::Min && reduce.combiner != Op::Max) || reduce.blocks ||
      !choice.applies(Op::Where) || graph[choice.operands[1]].rank() == 0 ||
      graph[choice.operands[2]].rank() != 0) {
    return std::nullopt;
  }
  const Node& condition = graph[choice.operands[0]];
  const bool picks_at_nan = condition.applies(Op::Or);
  const Node& equality = picks_at_nan ? graph[condition.operands[0]] : condition;
  if (!equality.applies(Op::Eq) || !graph[equality.operands[1]].is<graph::Broadcast>())
    return std::nullopt;
  const Value x = equality.operands[0];
  const Value extreme = graph[equality.operands[1]].operands[0];
  const Node& other = graph[condition.operands.back()];
  if (picks_at_nan && !(other.applies(Op::Ne) && other.operands == std::vector{x, x}))
    return std::nullopt;
  if (!reduces(graph, extreme, Op::Max, x, reduce.axes) &&
      !reduces(graph, extreme, Op::Min, x, reduce.axes))
    return std::nullopt;
  return PickAtExtreme{.x = x,
                       .extreme = extreme,
                       .picked = choice.operands[1],
                       .otherwise = choice.operands[2],
                       .picks_at_nan = picks_at_nan};
}

}  // namespace frit::segment
