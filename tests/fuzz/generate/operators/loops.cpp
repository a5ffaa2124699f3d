#include "generate/operators/loops.h"

#include <memory>
#include <utility>
#include <vector>

#include "generate/operands.h"

namespace frit::fuzz {
namespace {

constexpr int kDeepestLoop = 3;

/// Grows the body of a loop. All its tensors have one dtype and equal extents, so that any of them
/// can be an operand of any step, or be carried to the next iteration in any place.
class Body {
 public:
  /// `operands`, in `outer`, are the tensors and then an int64 scalar. `is_exact` lets it compute.
  Body(Builder& builder, const graph::Graph& outer, const std::vector<Value>& operands,
       bool is_exact, int depth)
      : builder_(builder),
        random_(builder.random()),
        dtype_(outer[operands[0]].dtype),
        shape_(outer[operands[0]].shape),
        is_exact_(is_exact),
        depth_(depth),
        trip_(graph_.add(graph::ScalarInput{0, DType::Int64})) {
    for (int position = 1; position < std::ssize(operands); ++position) {
      const Shape& own = outer[operands[position - 1]].shape;
      tensors_.push_back(graph_.add(graph::TensorInput{position, dtype_, own}));
    }
    const auto last = static_cast<int>(operands.size());
    scalar_ = outer[operands.back()].is<graph::ScalarInput>()
                  ? graph_.add(graph::ScalarInput{last, DType::Int64})
                  : graph_.add(graph::TensorInput{last, DType::Int64, {}});
  }

  /// The loop, in which the first `carried` tensors change.
  graph::Loop finish(int carried) && {
    std::vector<Value> nexts(tensors_.begin(), tensors_.begin() + carried);
    for (int steps = carried + random_.pick({0, 0, 1, 2}); steps > 0; --steps) {
      Value& next = nexts[steps % carried];
      next = tensors_.emplace_back(draw_step(next));
    }
    for (const Value next : nexts) graph_.add_output({random_.percent(15) ? any() : next});
    const Expr count =
        builder_.parameter(draw_per_call(builder_, [&] { return random_.between(-1, 4); }));
    return {count, std::make_shared<const graph::Graph>(std::move(graph_))};
  }

 private:
  Value any() { return random_.pick(tensors_); }
  /// On the parts of complex operands.
  Value apply(Op op, std::vector<Value> operands) {
    const bool is_paired = is_complex(graph_[operands.back()].dtype);
    for (Value& x : operands) {
      if (is_complex(graph_[x].dtype)) x = graph_.add(graph::AsReal{}, {x});
    }
    const Value result = graph_.apply(op, std::move(operands));
    return is_paired ? graph_.add(graph::AsComplex{}, {result}) : result;
  }
  Value converted(Value x, DType dtype) {
    return graph_.add(graph::Elementwise{Op::Cast, dtype}, {x});
  }

  Value draw_step(Value x) {
    const int axis = random_.below(std::ssize(shape_));
    const int roll = random_.below(100);
    if (roll < 40) return with_a_slice_replaced(x, axis);
    if (roll < 50) return graph_.add(graph::Slice{axis, shape_[axis] - 1, shape_[axis], -1}, {x});
    if (roll < 55) return graph_.add(graph::Collective{CollectiveKind::AllGather}, {x});
    if (roll < 63 && depth_ < kDeepestLoop) return through_an_inner_loop(x);
    if (roll < 70 || !is_exact_ || !graph::accepts(Op::Sub, part_dtype(dtype_))) {
      return apply(Op::Where, {converted(draw_integer(), DType::Bool), any(), x});
    }
    if (roll < 80 || is_complex(dtype_)) return apply(Op::Sub, {any(), x});
    if (roll < 88) return apply(Op::Add, {x, converted(draw_integer(), dtype_)});
    if (roll < 91) return in_sorted_order(x);
    return apply(Op::Sub, {x, combined_along(axis)});
  }

  /// It changes from iteration to iteration, or is the same in all.
  Value draw_integer() {
    if (random_.percent(50)) return random_.pick({trip_, trip_, scalar_});
    return apply(random_.pick({Op::Mul, Op::Sub}), {random_.pick({trip_, scalar_}), trip_});
  }

  Value with_a_slice_replaced(Value x, int axis) {
    const Expr extent = draw_part(builder_, shape_[axis]);
    const bool clamps = random_.percent(70);
    Value start = draw_integer();
    if (!clamps) {
      const Value low = apply(Op::Max, {start, graph_.add(graph::SizeValue{0})});
      start = apply(Op::Min, {low, graph_.add(graph::SizeValue{shape_[axis] - extent})});
    }
    const Value part = graph_.add(graph::DynamicSlice{axis, extent, clamps}, {any(), start});
    std::vector<Value> operands(2 + shape_.size(), draw_integer());
    operands[0] = x;
    operands[1] = part;
    return graph_.add(graph::UpdateSlice{.clamps = true}, std::move(operands));
  }

  /// A reduction or a scan, in integers, so that no order of the terms shows.
  Value combined_along(int axis) {
    const Value terms = converted(any(), DType::Int32);
    const Op combiner = random_.pick({Op::Add, Op::Max});
    const Value total = random_.percent(70) ? graph_.add(graph::Reduce{combiner, {axis}}, {terms})
                                            : graph_.add(graph::Scan{combiner, axis}, {terms});
    return graph_.add(graph::Broadcast{shape_}, {converted(total, dtype_)});
  }

  Value in_sorted_order(Value x) {
    const Value order = graph_.add(graph::Sort{shape_.back(), random_.percent(50)},
                                   {converted(any(), DType::Float32)});
    return graph_.add(graph::Gather{graph_[x].rank() - 1}, {x, order});
  }

  Value through_an_inner_loop(Value x) {
    const std::vector<Value> operands = {x, any(), trip_};
    graph::Loop inner = Body(builder_, graph_, operands, is_exact_, depth_ + 1).finish(1);
    return graph_.add(graph::LoopResult{0}, {graph_.add(std::move(inner), operands)});
  }

  Builder& builder_;
  Random& random_;
  DType dtype_;
  Shape shape_;
  bool is_exact_;
  int depth_;
  graph::Graph graph_;
  Value trip_;
  Value scalar_;
  std::vector<Value> tensors_;
};

}  // namespace

Value carry_through_a_loop(Builder& builder, Value x) {
  Random& random = builder.random();
  const int carried = random.pick({1, 1, 2, 3});
  std::vector<Value> operands = {x};
  while (std::ssize(operands) <= carried) {
    operands.push_back(
        random.percent(25) ? x : draw_tensor_operand(builder, builder.shape(x), builder.dtype(x)));
  }
  operands.push_back(random.percent(50) ? builder.add_scalar_input(DType::Int64)
                                        : builder.add_index_input(DType::Int64, {}, -1, 4));

  Body body(builder, builder.graph(), operands, builder.accuracy(x).is_exact(), /*depth=*/1);
  const Value loop = builder.add(std::move(body).finish(carried), operands);
  for (int position = 1; position < carried; ++position) {
    if (random.percent(70)) builder.offer(builder.add(graph::LoopResult{position}, {loop}));
  }
  return builder.add(graph::LoopResult{0}, {loop});
}

}  // namespace frit::fuzz
