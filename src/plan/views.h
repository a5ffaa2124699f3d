#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "segment/places/view_index.h"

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

  /// Where it lies in a base with these strides.
  std::optional<segment::Strided> within(const graph::Shape& base_strides) const {
    return index_.within({base_strides});
  }

 private:
  View(int base, segment::ViewIndex index) : base_(base), index_(std::move(index)) {}

  int base_;
  segment::ViewIndex index_;
};

}  // namespace frit::plan
