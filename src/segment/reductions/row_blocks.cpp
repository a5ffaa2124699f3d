#include "segment/reductions/row_blocks.h"

#include <limits>
#include <utility>

#include "symbolic/polynomial.h"

namespace frit::segment {

Value add_finite_shift(Graph& graph, Value maximum) {
  const DType dtype = graph[maximum].dtype;
  const Value bounded =
      graph.apply(Op::Min, {maximum, graph.constant(largest_finite(dtype), dtype)});
  return graph.apply(Op::Max, {bounded, graph.constant(-largest_finite(dtype), dtype)});
}

Value add_rescaled(Graph& graph, Value total, Value maximum, Value shift) {
  const Value difference =
      graph.apply(Op::Sub, {maximum, graph.broadcast(shift, graph[maximum].shape)});
  Value scale = graph.apply(Op::Exp, {difference});
  if (graph[scale].dtype != graph[total].dtype) scale = graph.cast(scale, graph[total].dtype);
  return graph.apply(Op::Mul, {total, graph.broadcast(scale, graph[total].shape)});
}

RowBlocks::RowBlocks(Graph& graph, Value x, const Reduce& extreme, Dependent dependent)
    : graph_(graph), axis_(extreme.axes.front()) {
  blocks_ = in_blocks(
      x, dependent == Dependent::Pick
             ? last_of_rows(x)
             : graph_.constant(-std::numeric_limits<double>::infinity(), graph_[x].dtype));
  own_extremes_ = reduce_each_block(extreme.combiner, blocks_);
  extremes_ = stored(own_extremes_);
  extreme_ = graph_.add(extreme, {extremes_});
}

Value RowBlocks::add_sum_of_exponentials(Value shift) {
  const Value own_shifts = add_finite_shift(graph_, own_extremes_);
  const Value below =
      graph_.apply(Op::Sub, {blocks_, graph_.broadcast(own_shifts, graph_[blocks_].shape)});
  const Value sums = stored(reduce_each_block(Op::Add, graph_.apply(Op::Exp, {below})));
  const Value shares = add_rescaled(graph_, graph_.cast(sums, DType::Float64), extremes_, shift);
  return graph_.cast(graph_.add(Reduce{Op::Add, {axis_}}, {shares}), graph_[sums].dtype);
}

Value RowBlocks::add_pick(const PickAtExtreme& pick, Op combiner) {
  const auto where_equal = [&](Value x, Value extreme, Value picked) {
    Value is_equal = graph_.apply(Op::Eq, {x, graph_.broadcast(extreme, graph_[x].shape)});
    if (pick.picks_at_nan)
      is_equal = graph_.apply(Op::Or, {is_equal, graph_.apply(Op::Ne, {x, x})});
    return graph_.apply(Op::Where, {is_equal, picked, pick.otherwise});
  };
  const Value picked = in_blocks(pick.picked, last_of_rows(pick.picked));
  const Value picks =
      stored(reduce_each_block(combiner, where_equal(blocks_, own_extremes_, picked)));
  return graph_.add(Reduce{combiner, {axis_}}, {where_equal(extremes_, extreme_, picks)});
}

/// The axis becomes two. A dynamic length always gets some fill, since no tensor may be empty.
Value RowBlocks::in_blocks(Value tensor, Value fill) {
  Shape shape = graph_[tensor].shape;
  const Expr length = shape[axis_];
  const Expr count =
      sym::exact_quotient(length, kRowBlock).value_or(sym::floor_div(length, kRowBlock) + 1);
  shape[axis_] = count * kRowBlock - length;
  if (shape[axis_] != 0)
    tensor = graph_.add(graph::Cat{axis_}, {tensor, graph_.broadcast(fill, shape)});
  shape[axis_] = kRowBlock;
  shape.insert(shape.begin() + axis_, count);
  return graph_.reshape(tensor, std::move(shape));
}

Value RowBlocks::last_of_rows(Value tensor) {
  return graph_.add(
      graph::Slice{.axis = axis_, .start = graph_[tensor].shape[axis_] - 1, .extent = 1}, {tensor});
}

Value RowBlocks::reduce_each_block(Op combiner, Value blocks) {
  return graph_.add(Reduce{combiner, {axis_ + 1}}, {blocks});
}

Value RowBlocks::stored(Value of_each_block) {
  Shape shape = graph_[of_each_block].shape;
  shape.erase(shape.begin() + axis_ + 1);
  return graph_.reshape(graph_.add(graph::Boundary{kPartialResults}, {of_each_block}),
                        std::move(shape));
}

}  // namespace frit::segment
