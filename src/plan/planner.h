#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/plan.h"
#include "schedule/ir/schedule.h"
#include "segment/cuts/piece.h"
#include "segment/places/places.h"
#include "segment/places/view_index.h"
#include "segment/storage/storage.h"

namespace frit::plan {

/// The tensors that a plan is given: those of a call, or of the loop that it is the body of.
struct Frame {
  /// These two have an entry for each input. The alignments are for a GPU.
  std::vector<graph::Shape> strides;
  std::optional<std::vector<int>> alignments;
  bool inputs_overlap = false;
  /// For a body: the names of its inputs and outputs, and what goes before its other names.
  std::vector<std::string> names;
  std::string prefix;
  /// For a body: the inputs that are not in the memory of one of the call's.
  std::set<int> temporaries;
};

/// The layouts that a kernel chose, with the positions of those outputs.
using OutputStrides = std::vector<std::pair<int, graph::Shape>>;

OutputStrides chosen_strides(const schedule::Schedule& schedule);

/// Builds a plan a step at a time, because each kernel chooses the layouts that later ones read.
/// Pieces come in order. A kernel and a loop are first begun, which gives what to compile for them.
class Planner {
 public:
  Planner(const segment::Storage& storage, Frame frame, sym::Assumptions& assumptions);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// For each output, whether it is a view, which needs no kernel.
  std::vector<bool> views() const;

  /// The piece with its tensors as they will lie in memory, and its held starts as further inputs.
  schedule::Segment begin_kernel(const segment::Piece& piece);
  void end_kernel(const OutputStrides& strides, runtime::KernelStep kernel);

  void add_sort(const segment::Piece& piece, runtime::KernelStep kernel);
  void add_collective(const segment::Piece& piece);

  Frame begin_loop(const segment::Piece& piece);
  void end_loop(runtime::Plan body);

  /// The one that was begun or added last.
  const runtime::Step& step() const { return plan_.steps.back(); }

  /// The position among the plan's tensors of one that holds `value`.
  int tensor_holding(graph::Value value) const;

  /// `shapes` are those of `ReshapedOutputs`. The plan is yet to be given its guards.
  runtime::Plan finish(const std::map<int, graph::Shape>& shapes) &&;

 private:
  using Place = segment::Place;

  /// A place, in the tensor that has its memory.
  struct Location {
    /// Absent if it has no elements.
    std::optional<int> tensor;
    Place place;
  };

  /// An output whose elements are those of another tensor, at evenly spaced places.
  struct View {
    /// Among the inputs, and then the outputs.
    int base = 0;
    segment::ViewIndex index;
  };

  /// `output` as a view of an input or of an earlier output, if the graph allows that and strides
  /// can describe it. Outputs come in order.
  std::optional<View> find_view(const graph::Output& output) const;
  int add_tensor(std::string name, const graph::Node& node, graph::Shape strides);
  int add_intermediate(const graph::Node& node);
  /// Adds a scalar that the host works out, after all that it needs, unless it is there already.
  int add_integer(graph::Value value);
  runtime::HostInteger integer_for(const graph::Node& node) const;
  Location whole(int tensor) const;
  Location locate(graph::Value value) const;
  Location locate_source(graph::Value value) const;
  Location locate_result(const segment::Piece::Result& result);
  /// Appends the held starts to `inputs`.
  runtime::Step& add_step(std::vector<Location>& inputs, const std::vector<Location>& outputs);
  int alignment_of(const Location& location) const;
  std::string name_of(const Location& location) const;

  const graph::Graph& graph_;
  const std::map<graph::Value, graph::Value>& landings_;
  const Frame frame_;
  sym::Assumptions& assumptions_;
  segment::Places places_;
  runtime::Plan plan_;
  /// Positions among the integers of the plan.
  std::map<graph::Value, int> integers_;
  /// By the value whose memory it is.
  std::map<graph::Value, int> holders_;
  /// For each of the graph's outputs: its tensor, which for an update is an input, and its view.
  std::vector<int> output_tensors_;
  std::vector<std::optional<View>> views_;
};

}  // namespace frit::plan
