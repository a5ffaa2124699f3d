#include "plan/planner.h"

#include <ranges>
#include <set>
#include <utility>

#include "runtime/placement.h"
#include "support/text.h"

namespace frit::plan {

Planner::Planner(const graph::Graph& graph, const std::vector<graph::Shape>& input_strides,
                 std::optional<std::vector<int>> input_alignments, bool inputs_overlap,
                 sym::Assumptions& assumptions)
    : graph_(graph), input_alignments_(std::move(input_alignments)) {
  for (const graph::Value input : graph.inputs()) {
    const int position = plan_.input_count++;
    holders_[input] = add_tensor(strformat("in{}", position), input, input_strides[position]);
  }
  for (const graph::Output& output : graph.outputs()) {
    const auto position = static_cast<int>(views_.size());
    views_.push_back(inputs_overlap
                         ? std::nullopt
                         : View::find(graph, position, input_strides, views_, assumptions));
    if (output.updates) {
      output_tensors_.push_back(*output.updates);
      continue;
    }
    // A kernel replaces these strides. An empty output has no kernel, and keeps them.
    const graph::Shape& shape = graph[output.value].shape;
    const std::vector<int> order =
        output.axis_order.value_or(schedule::natural_order(shape.size()));
    output_tensors_.push_back(add_tensor(strformat("out{}", plan_.output_count++), output.value,
                                         schedule::dense_strides(shape, order)));
  }
}

std::vector<bool> Planner::views() const {
  std::vector<bool> flags;
  flags.reserve(views_.size());
  for (const std::optional<View>& view : views_) flags.push_back(view.has_value());
  return flags;
}

int Planner::add_tensor(std::string name, graph::Value value, graph::Shape strides) {
  const graph::Node& node = graph_[value];
  plan_.tensors.push_back({std::move(name), node.dtype, node.shape, std::move(strides)});
  return static_cast<int>(plan_.tensors.size()) - 1;
}

int Planner::tensor_for(const segment::Piece::Result& result) const {
  return result.output ? output_tensors_[*result.output] : holders_.at(result.value);
}

int Planner::alignment_of(int tensor) const {
  return tensor < plan_.input_count ? (*input_alignments_)[tensor] : kWidestAccessBytes;
}

schedule::Segment Planner::segment_for(const segment::Piece& piece) {
  schedule::Segment segment{piece.graph};
  for (const graph::Value source : piece.sources) {
    const runtime::Tensor& tensor = plan_.tensors[holders_.at(source)];
    segment.input_strides.push_back(tensor.strides);
    segment.input_names.push_back(tensor.name);
    if (input_alignments_) segment.input_alignments.push_back(alignment_of(holders_.at(source)));
  }
  for (const segment::Piece::Result& result : piece.results) {
    const graph::Node& node = graph_[result.value];
    const bool scatters = node.is<graph::Scatter>() && !holders_.contains(result.value);
    if (scatters) {
      holders_[result.value] = holders_.at(node.operands[0]);
    } else if (!result.output) {
      const auto number = std::ssize(plan_.tensors) - plan_.input_count - plan_.output_count;
      holders_[result.value] = add_tensor(strformat("tmp{}", number), result.value, {});
    }
    const int tensor = tensor_for(result);
    holders_.try_emplace(result.value, tensor);
    const auto position = static_cast<int>(segment.output_names.size());
    if (scatters || tensor < plan_.input_count) {
      segment.output_strides[position] = plan_.tensors[tensor].strides;
    }
    for (int source = 0; source < std::ssize(piece.sources); ++source) {
      if (holders_.at(piece.sources[source]) == tensor)
        segment.overwrites.emplace_back(position, source);
    }
    segment.output_names.push_back(plan_.tensors[tensor].name);
    if (input_alignments_) segment.output_alignments.push_back(alignment_of(tensor));
  }
  return segment;
}

void Planner::add_step(const segment::Piece& piece, const schedule::Schedule& schedule,
                       std::shared_ptr<const runtime::Kernel> kernel,
                       runtime::SymbolicLaunch launch, std::string label) {
  runtime::Step step{
      .kernel = std::move(kernel), .launch = std::move(launch), .label = std::move(label)};
  for (const graph::Value source : piece.sources) step.inputs.push_back(holders_.at(source));
  for (const segment::Piece::Result& result : piece.results) {
    step.outputs.push_back(tensor_for(result));
  }
  for (const schedule::Stage& stage : schedule.stages()) {
    for (const schedule::Result& result : stage.results) {
      const schedule::Placement& placement = result.placement;
      if (placement.buffer.kind != schedule::Buffer::Kind::Output) continue;
      plan_.tensors[step.outputs[placement.buffer.position]].strides = placement.strides;
    }
  }
  plan_.steps.push_back(std::move(step));
}

runtime::Plan Planner::finish(const std::map<int, graph::Shape>& shapes, sym::Guards guards) && {
  std::set<int> read_later;
  for (runtime::Step& step : plan_.steps | std::views::reverse) {
    for (const int tensor : step.inputs) {
      const bool is_intermediate = tensor >= plan_.input_count + plan_.output_count;
      if (is_intermediate && read_later.insert(tensor).second) step.frees.push_back(tensor);
    }
  }
  for (size_t output = 0; output < views_.size(); ++output) {
    if (const std::optional<View>& view = views_[output]) {
      const int base = view->base() < plan_.input_count
                           ? view->base()
                           : output_tensors_[view->base() - plan_.input_count];
      runtime::Tensor& tensor = plan_.tensors[output_tensors_[output]];
      view->describe(plan_.tensors[base].strides, tensor);
      tensor.alias.value().base = base;
    }
  }
  for (const auto& [output, shape] : shapes) {
    runtime::Tensor& tensor = plan_.tensors[output_tensors_[output]];
    tensor.sizes = shape;
    tensor.strides = schedule::dense_strides(shape, schedule::natural_order(shape.size()));
  }
  plan_.guards = std::move(guards);
  return std::move(plan_);
}

}  // namespace frit::plan
