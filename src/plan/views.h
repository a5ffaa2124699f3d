#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "runtime/plan.h"
#include "schedule/buffer.h"

namespace frit::plan {

/// An output whose elements are those of another tensor, at evenly spaced places.
class View {
 public:
  /// Output `output` as a view of an input or of an earlier output, if the graph allows that and
  /// strides can describe it. `earlier` has an entry for each output before it.
  static std::optional<View> find(const graph::Graph& graph, int output,
                                  const std::vector<graph::Shape>& input_strides,
                                  const std::vector<std::optional<View>>& earlier,
                                  sym::Assumptions& assumptions);

  /// Among the inputs, and then the outputs.
  int base() const { return base_; }

  /// Gives `tensor` its strides and its offset, for a base with these strides.
  bool describe(const graph::Shape& base_strides, runtime::Tensor& tensor) const;

 private:
  explicit View(sym::Assumptions& assumptions) : scope_(assumptions) {}

  int base_ = 0;
  /// A loop for each of its axes, and the index in the base that they give.
  sym::Scope scope_;
  schedule::Index index_;
};

}  // namespace frit::plan
