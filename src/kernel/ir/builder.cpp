#include "kernel/ir/builder.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace frit::kernel {

using graph::Op;

Id Builder::create(Instruction instruction, int depth) {
  kernel_.instructions.push_back(std::move(instruction));
  depths_.push_back(depth);
  return static_cast<Id>(depths_.size()) - 1;
}

Block Builder::fill_block(bool is_branch, const std::function<void()>& fill) {
  open_.push_back({.is_branch = is_branch});
  fill();
  for (const auto& entry : open_.back().known) known_.erase(entry);
  Block block = std::move(open_.back().block);
  open_.pop_back();
  return block;
}

Block Builder::nest(const std::function<void()>& fill) { return fill_block(true, fill); }

// A loop or a branch joins its block last, after what was hoisted out of it.
void Builder::loop(Id begin, Id end, int64_t step, const std::function<void(Id)>& fill) {
  const Id counter = create({type(begin), For{begin, end, step}}, innermost() + 1);
  Block body = fill_block(false, [&] { fill(counter); });
  std::get<For>(kernel_.instructions[counter].operation).body = std::move(body);
  open_.back().block.push_back(counter);
}

void Builder::unrolled_loop(Id end, int64_t step, int iterations,
                            const std::function<void(Id)>& fill) {
  loop(integer(0), end, step * iterations, [&](Id first) {
    for (int iteration = 0; iteration < iterations; ++iteration)
      fill(plus_constant(first, iteration * step));
  });
  std::get<For>(kernel_.instructions[open_.back().block.back()].operation).is_unrolled =
      iterations > 1;
}

void Builder::branch(Id condition, const std::function<void()>& fill) {
  Block body = fill_block(true, fill);
  append({}, If{condition, std::move(body)});
}

void Builder::confine(const std::function<void()>& fill) {
  const int outer = std::exchange(least_depth_, innermost());
  fill();
  least_depth_ = outer;
}

Id Builder::add(Type type, Operation operation) {
  const auto [entry, is_new] = known_.try_emplace({type, std::move(operation)});
  if (!is_new) return entry->second;

  const Operation& op = entry->first.operation;
  int depth = least_depth_;
  if (std::holds_alternative<Load>(op) || std::holds_alternative<FailIf>(op)) {
    for (depth = innermost(); depth > least_depth_ && !open_[depth].is_branch;) --depth;
  }
  for (const Id operand : operands_of(op)) depth = std::max(depth, depths_[operand]);
  ensure(depth <= innermost(), "an operand is in scope");
  entry->second = create(entry->first, depth);
  open_[depth].block.push_back(entry->second);
  open_[depth].known.push_back(entry);
  return entry->second;
}

Id Builder::append(Type type, Operation operation) {
  open_.back().block.push_back(create({type, std::move(operation)}, innermost()));
  return open_.back().block.back();
}

void Builder::remember(const Load& load, Id value) {
  const auto [entry, is_new] = known_.try_emplace({type(value), load}, value);
  ensure(is_new, "a remembered element is stored once");
  open_.back().known.push_back(entry);
}

std::optional<Id> Builder::find(Type type, Operation operation) const {
  const auto found = known_.find({type, std::move(operation)});
  return found != known_.end() ? std::optional(found->second) : std::nullopt;
}

Id Builder::constant(Type type, const Number& value) {
  return add(type, Constant{Literal::of(value, type.dtype)});
}

Id Builder::cast(Id value, DType dtype) {
  const Type from = type(value);
  if (from.dtype == dtype) return value;
  if (const auto* known = kernel_.as<Constant>(value))
    return add({dtype, from.lanes}, Constant{known->value.cast(dtype)});
  // A half that was widened only to share a cat with computed values comes back unchanged.
  const auto* widening = kernel_.as<Apply>(value);
  if (is_half(dtype) && from.dtype >= DType::Float32 && widening != nullptr &&
      widening->op == Op::Cast && type(widening->operands[0]).dtype == dtype) {
    return widening->operands[0];
  }
  return add({dtype, from.lanes}, Apply{Op::Cast, {value}});
}

Id Builder::apply(Op op, DType result, std::vector<Id> operands) {
  if (op == Op::Cast) return cast(operands[0], result);
  int lanes = 1;
  for (const Id operand : operands) lanes = std::max(lanes, type(operand).lanes);
  for (Id& operand : operands) operand = splat(operand, lanes);
  return add({result, lanes}, Apply{op, std::move(operands)});
}

Id Builder::index(Op op, Id a, Id b) {
  const auto known = [&](Id id) {
    const auto* found = kernel_.as<Constant>(id);
    return found != nullptr ? std::optional(found->value.bits) : std::nullopt;
  };
  const int lanes = std::max(type(a).lanes, type(b).lanes);
  const std::optional<uint64_t> x = known(a);
  const std::optional<uint64_t> y = known(b);
  if (x && y) {
    const uint64_t result = op == Op::Add ? *x + *y : op == Op::Sub ? *x - *y : *x * *y;
    return constant({type(a).dtype, lanes}, static_cast<int64_t>(result));
  }
  const uint64_t neutral = op == Op::Mul ? 1 : 0;
  if (y == neutral) return splat(a, lanes);
  if (x == neutral && op != Op::Sub) return splat(b, lanes);
  if (op == Op::Mul && (x == 0U || y == 0U)) return constant({type(a).dtype, lanes}, int64_t{0});
  return add({type(a).dtype, lanes},
             Apply{.op = op, .operands = {splat(a, lanes), splat(b, lanes)}, .is_index = true});
}

Id Builder::multiply_add(Id a, Id b, Id sum, bool skips_zeros) {
  if (type(a).dtype == DType::Int32) return apply(Op::Add, sum, apply(Op::Mul, a, b));
  if (skips_zeros) {
    const Id zero = constant(type(a), false);
    b = apply(Op::Where, type(b).dtype, {apply(Op::Eq, DType::Bool, {a, zero}), zero, b});
  }
  return add(type(sum), MultiplyAdd{a, b, sum});
}

Id Builder::splat(Id value, int lanes) {
  const Type from = type(value);
  if (from.lanes == lanes) return value;
  ensure(from.lanes == 1, "only a scalar is splatted");
  if (const auto* known = kernel_.as<Constant>(value)) return add({from.dtype, lanes}, *known);
  return add({from.dtype, lanes}, Splat{value});
}

Id Builder::shuffle(std::vector<Id> sources, std::vector<int> picks) {
  const Type source = type(sources[0]);
  const auto lanes = static_cast<int>(picks.size());
  bool is_identity = lanes == source.lanes;
  for (int lane = 0; lane < lanes; ++lane) is_identity &= picks[lane] == lane;
  if (is_identity) return sources[0];
  return add({source.dtype, lanes}, Shuffle{std::move(sources), std::move(picks)});
}

Id Builder::combine_lanes(Op combiner, Id value) {
  return type(value).lanes == 1 ? value : add({type(value).dtype}, CombineLanes{combiner, value});
}

Mask Builder::intersect(Mask a, Mask b) {
  if (!a || !b) return a ? a : b;
  return apply(Op::And, *a, *b);
}

}  // namespace frit::kernel
