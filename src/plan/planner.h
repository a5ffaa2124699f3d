#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/views.h"
#include "runtime/plan.h"
#include "schedule/schedule.h"
#include "segment/piece.h"

namespace frit::plan {

/// Builds a plan a step at a time, because each kernel chooses the layouts that later ones read.
class Planner {
 public:
  /// `input_strides` has an entry for each input of the specialised `graph`. `input_alignments` is
  /// for a GPU, and has as many.
  Planner(const graph::Graph& graph, const std::vector<graph::Shape>& input_strides,
          std::optional<std::vector<int>> input_alignments, bool inputs_overlap,
          sym::Assumptions& assumptions);

  /// For each output, whether it is a view, which needs no kernel.
  std::vector<bool> views() const;

  /// The next piece, with its tensors as they will lie in memory.
  schedule::Segment segment_for(const segment::Piece& piece);

  /// Adds the step that runs `piece`, which `segment_for` has seen.
  void add_step(const segment::Piece& piece, const schedule::Schedule& schedule,
                std::shared_ptr<const runtime::Kernel> kernel, runtime::SymbolicLaunch launch,
                std::string label);

  /// The position among the plan's tensors of one that holds `value`.
  int tensor_holding(graph::Value value) const { return holders_.at(value); }

  /// `shapes` are those of `ReshapedOutputs`.
  runtime::Plan finish(const std::map<int, graph::Shape>& shapes, sym::Guards guards) &&;

 private:
  int add_tensor(std::string name, graph::Value value, graph::Shape strides);
  int tensor_for(const segment::Piece::Result& result) const;
  int alignment_of(int tensor) const;

  const graph::Graph& graph_;
  std::optional<std::vector<int>> input_alignments_;
  runtime::Plan plan_;
  std::map<graph::Value, int> holders_;
  /// For each of the graph's outputs: its tensor, which for an update is an input, and its view.
  std::vector<int> output_tensors_;
  std::vector<std::optional<View>> views_;
};

}  // namespace frit::plan
