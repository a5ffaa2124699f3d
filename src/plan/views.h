#pragma once

#include <optional>
#include <vector>

#include "segment/places/view_index.h"

namespace frit::plan {

/// An output whose elements are those of another tensor, at evenly spaced places.
struct View {
  /// Among the inputs, and then the outputs.
  int base = 0;
  segment::ViewIndex index;
};

/// Output `output` as a view of an input or of an earlier output, if the graph allows that and
/// strides can describe it. `earlier` has an entry for each output before it.
std::optional<View> find_view(const graph::Graph& graph, int output,
                              const std::vector<graph::Shape>& input_strides,
                              const std::vector<std::optional<View>>& earlier,
                              sym::Assumptions& assumptions);

}  // namespace frit::plan
