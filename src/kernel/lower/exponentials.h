#pragma once

#include <functional>

#include "kernel/lower/context.h"

// The running form of a reduction that `sums_exponentials`. Its `Carry` holds the greatest element
// so far, the peak, and the sum of `exp(x - peak)`. The peak stays finite, so that elements which
// are all -inf add zeros, and +inf makes the sum infinite, where a difference would give NaN.

namespace frit::kernel {

/// The variable for the peak of a sum of `type`.
Id start_peak(Builder& builder, Type type);

/// Combines the lanes of a value that are inside the loops, into a value of the carry's type.
using FoldLanes = std::function<Id(graph::Op combiner, Id value)>;

void add_exponentials(Builder& builder, const Carry& carry, Id elements, const FoldLanes& fold);

/// The sum so far, were the peak `higher`.
Id sum_under_peak(Builder& builder, const Carry& carry, Id higher);

}  // namespace frit::kernel
