#include "segment/chains/block_bounds.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <ranges>
#include <set>

namespace frit::segment {
namespace {

/// Of each block. For bools, whether all are true, and whether any is.
struct Bounds {
  Value low;
  Value high;
};

class BoundsWriter {
 public:
  BoundsWriter(Frame& frame, graph::Matmul::Tile tile) : frame_(frame), tile_(tile) {}

  Bounds of(Value root) {
    std::set<Value, std::greater<>> needed = {root};
    for (const Value value : needed) {  // Operands come later in this order, so it reaches them.
      const std::vector<Value>& operands = frame_.graph[value].operands;
      if (follows_from_operands(value)) needed.insert(operands.begin(), operands.end());
    }
    for (const Value value : needed | std::views::reverse) {
      known_[value] = follows_from_operands(value) ? derived(frame_.graph[value]) : measured(value);
    }
    return known_.at(root);
  }

 private:
  /// Anything else is measured, which is exact, and cheap along one axis.
  bool follows_from_operands(Value value) const {
    const Node& node = frame_.graph[value];
    if (node.is<graph::Broadcast>()) return true;
    const auto* elementwise = node.as<graph::Elementwise>();
    if (elementwise == nullptr || !is_along_both(node)) return false;
    switch (elementwise->op) {
      case Op::Not:
      case Op::And:
      case Op::Or: return node.dtype == DType::Bool;
      case Op::Add:
      case Op::Sub:
      case Op::Abs: return node.dtype == DType::Int64;
      default:
        return is_comparison(elementwise->op) && is_integer(frame_.graph[node.operands[0]].dtype);
    }
  }

  static bool is_along_both(const Node& node) {
    return node.rank() != 0 && node.shape.rbegin()[0] != 1 && node.shape.rbegin()[1] != 1;
  }

  Bounds measured(Value value) {
    const DType dtype = frame_.graph[value].dtype;
    const int rank = frame_.graph[value].rank();
    const auto reduced = [&](Op combiner) {
      Value result = value;
      for (const auto [axis, size] :
           {Reduce::Blocks{rank - 1, tile_.columns}, {rank - 2, tile_.rows}}) {
        if (rank == 0 || frame_.graph[value].shape[axis] == 1) continue;
        result =
            frame_.add(Reduce{combiner_for(combiner, dtype), {axis}, {{axis, size}}}, {result});
      }
      return result;
    };
    return {reduced(Op::Min), reduced(Op::Max)};
  }

  Bounds derived(Node node) {
    const Bounds a = known_.at(node.operands.front());
    const Bounds b = known_.at(node.operands.back());
    if (node.is<graph::Broadcast>()) return a;
    const Op op = node.as<graph::Elementwise>()->op;
    switch (op) {
      case Op::Not: return negated(a);
      case Op::And:
      case Op::Or: return {apply(op, a.low, b.low), apply(op, a.high, b.high)};
      case Op::Lt:
      case Op::Le: return {apply(op, a.high, b.low), apply(op, a.low, b.high)};
      case Op::Eq: return equal(a, b);
      case Op::Ne: return negated(equal(a, b));
      case Op::Add:
        return unless_overflow(a, b, {apply(op, a.low, b.low), apply(op, a.high, b.high)});
      case Op::Sub:
        return unless_overflow(a, b, {apply(op, a.low, b.high), apply(op, a.high, b.low)});
      default: return unless_overflow(a, a, magnitude(a));
    }
  }

  Bounds negated(Bounds a) {
    return {frame_.apply(Op::Not, {a.high}), frame_.apply(Op::Not, {a.low})};
  }

  Bounds equal(Bounds a, Bounds b) {
    return {apply(Op::And, apply(Op::Le, a.high, b.low), apply(Op::Le, b.high, a.low)),
            apply(Op::And, apply(Op::Le, a.low, b.high), apply(Op::Le, b.low, a.high))};
  }

  Bounds magnitude(Bounds a) {
    const auto beyond = [&](Value above, Value below) {
      return apply(Op::Max, above, frame_.apply(Op::Neg, {below}));
    };
    return {apply(Op::Max, beyond(a.low, a.high), integer(0)), beyond(a.high, a.low)};
  }

  /// Integers wrap, so the `result` of large operands could be anything.
  Bounds unless_overflow(Bounds a, Bounds b, Bounds result) {
    constexpr int64_t kLarge = int64_t{1} << 61;
    const Value is_safe =
        apply(Op::And, apply(Op::Lt, integer(-kLarge), apply(Op::Min, a.low, b.low)),
              apply(Op::Lt, apply(Op::Max, a.high, b.high), integer(kLarge)));
    using Limits = std::numeric_limits<int64_t>;
    return {frame_.apply(Op::Where, {is_safe, result.low, integer(Limits::min())}),
            frame_.apply(Op::Where, {is_safe, result.high, integer(Limits::max())})};
  }

  Value apply(Op op, Value a, Value b) { return frame_.apply(op, {a, b}); }
  Value integer(int64_t value) { return frame_.constant(value, DType::Int64); }

  Frame& frame_;
  graph::Matmul::Tile tile_;
  std::map<Value, Bounds> known_;
};

}  // namespace

Value may_be(Frame& frame, Value condition, bool value, graph::Matmul::Tile tile) {
  const Bounds bounds = BoundsWriter(frame, tile).of(condition);
  return value ? bounds.high : frame.apply(Op::Not, {bounds.low});
}

}  // namespace frit::segment
