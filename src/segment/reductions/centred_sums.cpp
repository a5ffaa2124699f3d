#include "segment/reductions/centred_sums.h"

#include "segment/reductions/row_values.h"

namespace frit::segment {
namespace {

using graph::Op;
using graph::Value;

sym::Expr row_length(const graph::Graph& graph, Value x, const std::vector<int>& axes) {
  sym::Expr length = 1;
  for (const int axis : axes) length = length * graph[x].shape[axis];
  return length;
}

bool is_count(const graph::Graph& graph, Value number, const sym::Expr& count) {
  while (graph[number].applies(Op::Cast)) number = graph[number].operands[0];
  const graph::Node& node = graph[number];
  if (const auto* size = node.as<graph::SizeValue>()) return size->value == count;
  const auto* constant = node.as<graph::Constant>();
  return constant != nullptr && count.is_constant() &&
         constant->value == Literal::of(count.constant_term(), node.dtype);
}

}  // namespace

std::optional<CentredSum> find_centred_sum(const graph::Graph& graph, Value sum) {
  const graph::Node& node = graph[sum];
  const auto& reduce = std::get<graph::Reduce>(node.operation);
  if (reduce.combiner != Op::Add || node.dtype != DType::Float32) return std::nullopt;
  const graph::Node& terms = graph[node.operands[0]];
  const bool is_squared = terms.applies(Op::Mul) && terms.operands[0] == terms.operands[1];
  const std::optional<RowShift> shift =
      find_row_shift(graph, is_squared ? terms.operands[0] : node.operands[0], reduce.axes);
  if (!shift) return std::nullopt;

  const graph::Node& mean = graph[before_renaming(graph, shift->by)];
  if (!mean.applies(Op::Div) ||
      !is_count(graph, mean.operands[1], row_length(graph, shift->x, reduce.axes))) {
    return std::nullopt;
  }
  const Value total = before_renaming(graph, mean.operands[0]);
  if (graph[total].operation != node.operation || graph[total].operands[0] != shift->x) {
    return std::nullopt;
  }
  return CentredSum{.x = shift->x, .centre = shift->by, .is_squared = is_squared};
}

Value CentredSums::add(const CentredSum& sum, const std::vector<int>& axes, const AddSum& add_sum) {
  const std::pair key(sum.x, axes);
  if (!known_.contains(key)) known_[key] = add_moments(sum.x, axes, add_sum);
  const auto [origin, total, squares] = known_.at(key);

  const Value count = graph_.add(graph::SizeValue{row_length(graph_, sum.x, axes)});
  const Value centre = apply(Op::Sub, {cast(sum.centre, DType::Float64), origin});
  const Value deviations =
      apply(Op::Sub, {total, apply(Op::Mul, {cast(count, DType::Float64), centre})});
  if (!sum.is_squared) return cast(deviations, DType::Float32);
  const Value excess = apply(Op::Mul, {centre, apply(Op::Add, {total, deviations})});
  return cast(apply(Op::Sub, {squares, excess}), DType::Float32);
}

CentredSums::Moments CentredSums::add_moments(Value x, const std::vector<int>& axes,
                                              const AddSum& add_sum) {
  Value first = x;
  for (const int axis : axes) first = graph_.add(graph::Slice{axis, 0, 1}, {first});
  const Value origin = cast(first, DType::Float64);
  const Value spread = graph_.add(graph::Broadcast{graph_[x].shape}, {origin});
  const Value offset = apply(Op::Sub, {cast(x, DType::Float64), spread});
  return {origin, add_sum(offset), add_sum(apply(Op::Mul, {offset, offset}))};
}

Value CentredSums::apply(Op op, std::vector<Value> operands) {
  return graph_.add(graph::Elementwise{op}, std::move(operands));
}

Value CentredSums::cast(Value value, DType dtype) {
  return graph_.add(graph::Elementwise{Op::Cast, dtype}, {value});
}

}  // namespace frit::segment
