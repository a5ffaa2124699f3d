#include "kernel/lower/accumulator.h"

#include <numbers>

namespace frit::kernel {
namespace {

using graph::Op;
using Form = graph::Reduce::Form;

/// Rounding the product costs as much as rounding the difference did: an error that grows with the
/// distance from the peak, while the exponential shrinks far faster. So `exp` need not reduce its
/// range.
Id exp_of_difference(Builder& builder, Id x, Id peak) {
  const DType dtype = builder.type(x).dtype;
  const Id power = builder.apply(Op::Mul, builder.apply(Op::Sub, x, peak),
                                 builder.constant({dtype}, std::numbers::log2e));
  return builder.apply(Op::Exp2, dtype, {power});
}

}  // namespace

Accumulator::Accumulator(Builder& builder, const schedule::Result& result, int lanes,
                         bool joins_lanes)
    : builder_(&builder),
      combiner_(result.combiner().value()),
      adds_products_(result.form() == Form::Products),
      running_(builder.variable(builder.identity(combiner_, {result.layout.dtype, lanes}))) {
  const DType dtype = result.layout.dtype;
  if (joins_lanes && lanes > 1) rest_ = builder.variable(builder.identity(combiner_, {dtype}));
  if (result.form() == Form::Exponentials)
    peak_ = builder.variable(builder.constant({dtype, lanes}, -largest_finite(dtype)));
}

void Accumulator::update(Id value, const Lanes& lanes) const {
  Builder& builder = *builder_;
  const Id variable =
      builder.type(value) == builder.type(running_) ? running_ : rest_.value_or(running_);
  const Type type = builder.type(variable);
  if (peak_) {
    const Id greatest =
        builder.apply(Op::Max, builder.read(*peak_), fold_into(type, Op::Max, value, lanes));
    const Id higher =
        builder.apply(Op::Min, greatest, builder.constant(type, largest_finite(type.dtype)));
    value = exp_of_difference(builder, value, higher);
    raise_peak(higher);
  }
  value = fold_into(type, combiner_, value, lanes);
  const Id before = builder.read(variable);
  builder.assign(variable, adds_products_ ? plus_unrounded(builder, before, value)
                                          : builder.apply(combiner_, before, value));
}

void Accumulator::restart() const {
  for (const Id variable : {running_, rest_.value_or(running_)})
    builder_->assign(variable, builder_->identity(combiner_, builder_->type(variable)));
}

std::optional<Id> Accumulator::peak() const {
  return peak_ ? std::optional(builder_->read(*peak_)) : std::nullopt;
}

void Accumulator::raise_peak(Id higher) const {
  const Id scale = exp_of_difference(*builder_, peak().value(), higher);
  assign(builder_->apply(Op::Mul, read(), scale));
  builder_->assign(peak_.value(), higher);
}

Id Accumulator::total() const {
  if (!rest_) return read();
  const Id joined = builder_->combine_lanes(combiner_, read());
  return builder_->apply(combiner_, joined, builder_->read(*rest_));
}

/// Combines the lanes of `value` that are inside the loops, unless it is of `type` already.
Id Accumulator::fold_into(Type type, Op combiner, Id value, const Lanes& lanes) const {
  Builder& builder = *builder_;
  if (builder.type(value) == type) return identity_outside(builder, combiner, value, lanes);
  if (lanes.active)
    return builder.combine_lanes(combiner, identity_outside(builder, combiner, value, lanes));
  return identity_outside(builder, combiner, builder.combine_lanes(combiner, value), lanes);
}

Id plus_unrounded(Builder& builder, Id sum, Id product) {
  const auto* factors = builder.kernel().as<Apply>(product);
  if (factors == nullptr || factors->op != Op::Mul) return builder.apply(Op::Add, sum, product);
  return builder.multiply_add(factors->operands[0], factors->operands[1], sum, false);
}

Id identity_outside(Builder& builder, Op combiner, Id value, const Lanes& lanes) {
  const Mask inside = lanes.inside(builder);
  if (!inside) return value;
  const Type type = builder.type(value);
  return builder.apply(Op::Where, type.dtype, {*inside, value, builder.identity(combiner, type)});
}

}  // namespace frit::kernel
