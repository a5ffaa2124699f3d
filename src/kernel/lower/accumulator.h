#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "kernel/ir/builder.h"
#include "kernel/lower/indices.h"
#include "schedule/ir/stage.h"

namespace frit::kernel {

/// The registers that hold a running result of a reduction, a scan or a GEMM, on any target.
///
/// For a sum of exponentials the result is a pair: the *peak*, which is the greatest element so
/// far, and the sum of `exp(x - peak)`. The peak stays finite, so that elements which are all -inf
/// add zeros, and +inf makes the sum infinite, where a difference would give NaN.
class Accumulator {
 public:
  /// With `joins_lanes`, all the lanes are parts of one result; otherwise each is its own.
  Accumulator(Builder& builder, const schedule::Result& result, int lanes, bool joins_lanes);

  graph::Op combiner() const { return combiner_; }

  /// Takes the lanes of `value` that are inside the loops. If it has another width than the
  /// accumulator, they all go to one result.
  void update(Id value, const Lanes& lanes) const;
  /// For a caller that updates all the lanes itself.
  Id read() const { return builder_->read(running_); }
  void assign(Id value) const { builder_->assign(running_, value); }
  void restart() const;

  /// Sums of exponentials can be merged only once they have the same peak.
  std::optional<Id> peak() const;
  void raise_peak(Id higher) const;

  Id total() const;

 private:
  Id fold_into(Type type, graph::Op combiner, Id value, const Lanes& lanes) const;

  Builder* builder_;
  graph::Op combiner_;
  bool adds_products_ = false;
  Id running_;
  /// Where the lanes are joined: what narrower vectors have added.
  std::optional<Id> rest_;
  std::optional<Id> peak_;
};

/// By the position of a result in its body.
using Accumulators = std::map<size_t, Accumulator>;

/// `value`, with the identity in the lanes that are outside the loops.
Id identity_outside(Builder& builder, graph::Op combiner, Id value, const Lanes& lanes);

/// `sum + product`, as one multiply-add if `product` is a multiplication.
Id plus_unrounded(Builder& builder, Id sum, Id product);

}  // namespace frit::kernel
