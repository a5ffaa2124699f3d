#pragma once

#include <vector>

#include "api/builder/builder.h"
#include "graph/op.h"

namespace frit::api {

/// A tensor and some of its axes, for writing the formulas that reduce over them. A *full* value
/// has the tensor's shape; a *reduced* one has extent 1 along those axes.
class Reduction {
 public:
  /// A tensor of rank 0 is given one axis, which the results lose again.
  Reduction(Wire x, const Axes& axes);

  /// The tensor, which is full.
  Wire input() const { return input_; }
  /// In rising order.
  const std::vector<int>& axes() const { return axes_; }
  const graph::Shape& reduced_shape() const { return reduced_shape_; }

  /// How many elements go into each result.
  sym::Expr count() const;
  Wire count_as(DType dtype) const;

  Wire reduce(graph::Op combiner, Wire full) const;
  Wire sum(Wire full) const { return reduce(graph::Op::Add, full); }
  Wire mean(Wire full) const;
  /// Repeats `part`, which may also lack leading axes, until it is full.
  Wire spread(Wire part) const;

  Tensor give_reduced(Wire reduced, DType dtype, bool keep_axes) const;
  Tensor give_full(Wire full, DType dtype) const;

 private:
  bool has_own_axes_;
  Wire input_;
  std::vector<int> axes_;
  graph::Shape reduced_shape_;
};

/// Both are reduced, and have the precision of float64.
struct Moments {
  Wire mean;
  Wire squared_deviations;
};

/// Accurate however large the mean is. Only float64 input takes two passes.
Moments moments_of(const Reduction& reduction);

}  // namespace frit::api
