#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "schedule/ir/buffer.h"

namespace frit::schedule {

/// What one kernel computes: a specialised graph with no empty tensor and no boundary.
struct Segment {
  graph::Graph graph;
  /// In elements, for each input; a scalar has none.
  std::vector<graph::Shape> input_strides;
  /// For each output that must lie as an existing tensor does, that tensor's strides.
  std::map<int, graph::Shape> output_strides;
  /// Pairs of an output and an input that are one tensor. They must be in one stage.
  std::vector<std::pair<int, int>> overwrites;
  /// What reports call the inputs and the outputs.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  /// On a GPU, what the address of each input and output is a multiple of, in bytes, up to 16.
  std::vector<int> input_alignments;
  std::vector<int> output_alignments;

  /// Remembers what `piece_starts` works out.
  mutable std::map<graph::Value, graph::Shape> known_starts;

  /// Where each piece of a cat starts, and where the last ends.
  const graph::Shape& piece_starts(graph::Value cat) const;

  /// On a GPU, in bytes.
  int alignment(Buffer buffer) const;

  bool has_free_layout(int output) const {
    return !graph.outputs()[output].axis_order && !output_strides.contains(output);
  }
};

/// Orders segments by all but their names, so that two are equivalent if one kernel serves both.
struct ByComputation {
  bool operator()(const Segment& a, const Segment& b) const;
};

/// The strides of a dense tensor whose axes lie in `order`, outermost first.
graph::Shape dense_strides(const graph::Shape& shape, const std::vector<int>& order);

/// 0, 1, ..., count - 1
std::vector<int> natural_order(size_t count);

}  // namespace frit::schedule
