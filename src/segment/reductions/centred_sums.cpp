#include "segment/reductions/centred_sums.h"

namespace frit::segment {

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

}  // namespace frit::segment
