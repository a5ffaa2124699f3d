#include "kernel/lower/exponentials.h"

#include <limits>
#include <numbers>

namespace frit::kernel {
namespace {

using graph::Op;

double largest_finite(DType dtype) {
  return dtype == DType::Float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

/// Rounding the product costs as much as rounding the difference did: an error that grows with the
/// distance from the peak, while the term shrinks far faster. So `exp` need not reduce its range.
Id exp_of_difference(Builder& builder, Id x, Id peak) {
  const DType dtype = builder.type(x).dtype;
  const Id power = builder.apply(Op::Mul, builder.apply(Op::Sub, x, peak),
                                 builder.constant({dtype}, std::numbers::log2e));
  return builder.apply(Op::Exp2, dtype, {power});
}

}  // namespace

Id start_peak(Builder& builder, Type type) {
  return builder.variable(builder.constant(type, -largest_finite(type.dtype)));
}

void add_exponentials(Builder& builder, const Carry& carry, Id elements, const FoldLanes& fold) {
  const Type type = builder.type(carry.vector);
  const Id greatest =
      builder.apply(Op::Max, builder.read(carry.peak.value()), fold(Op::Max, elements));
  const Id peak =
      builder.apply(Op::Min, greatest, builder.constant(type, largest_finite(type.dtype)));
  const Id terms = fold(Op::Add, exp_of_difference(builder, elements, peak));
  builder.assign(carry.vector, builder.apply(Op::Add, sum_under_peak(builder, carry, peak), terms));
  builder.assign(carry.peak.value(), peak);
}

Id sum_under_peak(Builder& builder, const Carry& carry, Id higher) {
  const Id scale = exp_of_difference(builder, builder.read(carry.peak.value()), higher);
  return builder.apply(Op::Mul, builder.read(carry.vector), scale);
}

}  // namespace frit::kernel
