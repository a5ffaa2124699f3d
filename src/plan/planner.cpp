#include "plan/planner.h"

#include <ranges>
#include <set>
#include <utility>

#include "support/text.h"

namespace frit::plan {

Planner::Planner(const graph::Graph& graph, std::vector<graph::Shape> input_strides)
    : graph_(graph) {
  for (const graph::Value input : graph.inputs()) {
    const int position = plan_.input_count++;
    holders_[input] =
        add_tensor(strformat("in{}", position), input, std::move(input_strides[position]));
  }
  // A kernel replaces these strides. An empty output has no kernel, and keeps them.
  for (const graph::Output& output : graph.outputs()) {
    const graph::Value value = output.value;
    const graph::Shape& shape = graph[value].shape;
    const std::vector<int> order =
        output.axis_order.value_or(schedule::natural_order(shape.size()));
    add_tensor(strformat("out{}", plan_.output_count++), value,
               schedule::dense_strides(shape, order));
  }
}

int Planner::add_tensor(std::string name, graph::Value value, graph::Shape strides) {
  const graph::Node& node = graph_[value];
  plan_.tensors.push_back({std::move(name), node.dtype, node.shape, std::move(strides)});
  return static_cast<int>(plan_.tensors.size()) - 1;
}

int Planner::tensor_for(const segment::Piece::Result& result) const {
  return result.output < 0 ? holders_.at(result.value) : plan_.input_count + result.output;
}

schedule::Segment Planner::segment_for(const segment::Piece& piece) {
  schedule::Segment segment{piece.graph};
  for (const graph::Value source : piece.sources) {
    const runtime::Tensor& tensor = plan_.tensors[holders_.at(source)];
    segment.input_strides.push_back(tensor.strides);
    segment.input_names.push_back(tensor.name);
  }
  for (const segment::Piece::Result& result : piece.results) {
    if (result.output < 0) {
      const auto number = std::ssize(plan_.tensors) - plan_.input_count - plan_.output_count;
      holders_[result.value] = add_tensor(strformat("tmp{}", number), result.value, {});
    }
    holders_.try_emplace(result.value, tensor_for(result));
    segment.output_names.push_back(plan_.tensors[tensor_for(result)].name);
  }
  return segment;
}

void Planner::add_step(const segment::Piece& piece, const schedule::Schedule& schedule,
                       std::shared_ptr<const runtime::Kernel> kernel,
                       runtime::SymbolicLaunch launch) {
  runtime::Step step{.kernel = std::move(kernel), .launch = std::move(launch)};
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

runtime::Plan Planner::finish(sym::Guards guards) && {
  std::set<int> read_later;
  for (runtime::Step& step : plan_.steps | std::views::reverse) {
    for (const int tensor : step.inputs) {
      const bool is_intermediate = tensor >= plan_.input_count + plan_.output_count;
      if (is_intermediate && read_later.insert(tensor).second) step.frees.push_back(tensor);
    }
  }
  plan_.guards = std::move(guards);
  return std::move(plan_);
}

}  // namespace frit::plan
