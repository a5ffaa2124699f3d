#pragma once

#include <map>
#include <utility>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// A shorter run of elements leaves much of its vectors empty.
inline constexpr int64_t kShortestDenseRun = 16;

/// A graph that is growing, with the layouts of its nodes, and the means to change one.
class Copies {
 public:
  static constexpr graph::Boundary kRowMajor{.reason = "it is read many times, in another layout",
                                             .is_row_major = true};

  Copies(Graph& growing, const Example& source, const std::vector<Shape>& input_strides)
      : graph(growing),
        example{growing, source.assumptions, source.target},
        input_strides_(input_strides) {}

  /// As `guess_strides` has them.
  Sizes strides(Value value);
  /// `value` will be stored with its axes in that order.
  void note_order(Value value, const std::vector<int>& order);

  /// Whether views and casts lead to it from a pad.
  bool is_padded(Value value) const;
  /// The tensor that a convolution padded to make `image`, which is then read with padding in
  /// place.
  Value without_own_padding(Value image) const;

  /// `value` again, with a copy in the place of `part`, a tensor behind its views and pads.
  Value replacing(Value value, Value part, Value copy);
  /// Each tensor is copied once.
  Value stored(Value value, graph::Boundary boundary = kRowMajor);
  /// By way of a copy in which `axis` is the dense one. What a broadcast repeats is left out of
  /// that.
  Value stored_with_last(Value value, int axis);

  Graph& graph;
  const Example example;

 private:
  const std::vector<Shape>& input_strides_;
  std::vector<Sizes> strides_;
  std::map<std::pair<Value, graph::Boundary>, Value> stored_;
  std::map<std::pair<Value, int>, Value> moved_;
};

// Each adds a node of the source, with whatever copies its operands need.

Value add_gemm(Copies& copies, const Node& product, std::vector<Value> operands);
Value add_window_reduction(Copies& copies, const Node& reduction, Value elements);

}  // namespace frit::segment
