#include "plan/planner.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "graph/memory.h"
#include "plan/overlap.h"
#include "runtime/placement.h"
#include "support/text.h"
#include "symbolic/alignment.h"

namespace frit::plan {

using graph::Node;
using graph::Shape;
using graph::Value;
using runtime::HostInteger;
using segment::Piece;
using segment::row_major_strides;

Planner::Planner(const segment::Storage& storage, Frame frame, sym::Assumptions& assumptions)
    : graph_(storage.graph),
      landings_(storage.landings),
      frame_(std::move(frame)),
      assumptions_(assumptions),
      places_(graph_, assumptions,
              [this](Value value) { return plan_.tensors[tensor_holding(value)].strides; }) {
  for (const Value input : graph_.inputs()) {
    const int position = plan_.input_count++;
    holders_[input] =
        add_tensor(strformat("in{}", position), graph_[input], frame_.strides[position]);
  }
  for (const graph::Output& output : graph_.outputs()) {
    views_.push_back(frame_.inputs_overlap ? std::nullopt : find_view(output));
    if (output.updates) {
      output_tensors_.push_back(*output.updates);
      continue;
    }
    // A kernel replaces these strides. An empty output has no kernel, and keeps them.
    const Node& node = graph_[output.value];
    const std::vector<int> order = output.axis_order.value_or(schedule::natural_order(node.rank()));
    output_tensors_.push_back(add_tensor(strformat("out{}", plan_.output_count++), node,
                                         schedule::dense_strides(node.shape, order)));
  }
  for (size_t tensor = 0; tensor < frame_.names.size(); ++tensor) {
    plan_.tensors[tensor].name = frame_.names[tensor];
  }
  for (const Node& node : graph_.nodes()) {
    const auto* check = node.as<graph::Check>();
    if (check == nullptr || !places_.is_on_host(node.operands[0])) continue;
    const int subject = add_integer(node.operands[0]);
    if (check->is_of_start) {
      plan_.start_checks.push_back({subject, add_integer(node.operands[1])});
    } else {
      plan_.checks.push_back({subject, check->message});
    }
  }
}

std::optional<Planner::View> Planner::find_view(const graph::Output& output) const {
  const std::vector<graph::Output>& outputs = graph_.outputs();
  Value value = output.value;
  if (!output.may_be_view || output.axis_order || output.updates ||
      assumptions_.example(sym::product(graph_[value].shape)) == 0) {
    return std::nullopt;
  }

  segment::ViewIndex index(graph_[value].shape, assumptions_);
  const auto lies_in = [&](const Shape& strides) {
    const std::optional<segment::Strided> place = index.within({strides});
    const auto is_forwards = [&](const sym::Expr& step) { return assumptions_.holds(step); };
    return place && std::ranges::all_of(place->strides, is_forwards) && is_forwards(place->offset);
  };

  while (true) {
    const Node& node = graph_[value];
    if (const auto* input = node.as<graph::TensorInput>(); input != nullptr && !output.family) {
      // A view would show an updated input's new value.
      const bool stays = std::ranges::count(outputs, input->position, &graph::Output::updates) == 0;
      if (stays && lies_in(frame_.strides[input->position])) return View{input->position, index};
    }
    for (int other = 0; other < std::ssize(views_); ++other) {
      const graph::Output& base = outputs[other];
      if (base.value != value || base.family != output.family || views_[other] || base.updates)
        continue;
      // Without an order, the layout is a scheduler's to choose.
      if (base.axis_order ? lies_in(schedule::dense_strides(node.shape, *base.axis_order))
                          : index.suits_any_layout()) {
        return View{static_cast<int>(graph_.inputs().size()) + other, index};
      }
    }
    if (!node.is_view()) return std::nullopt;
    index.step_back(graph_, node);
    value = node.operands[0];
  }
}

std::vector<bool> Planner::views() const {
  std::vector<bool> flags;
  for (const std::optional<View>& view : views_) flags.push_back(view.has_value());
  return flags;
}

int Planner::add_tensor(std::string name, const Node& node, Shape strides) {
  plan_.tensors.push_back({std::move(name), node.dtype, node.shape, std::move(strides)});
  return static_cast<int>(plan_.tensors.size()) - 1;
}

int Planner::add_intermediate(const Node& node) {
  const auto number = std::ssize(plan_.tensors) - plan_.input_count - plan_.output_count;
  return add_tensor(strformat("{}tmp{}", frame_.prefix, number), node,
                    row_major_strides(node.shape));
}

int Planner::add_integer(Value value) {
  const auto is_added = [&](Value each) { return integers_.contains(each); };
  for (const Value next : graph::missing_nodes(graph_, value, is_added)) {
    integers_[next] = static_cast<int>(plan_.integers.size());
    plan_.integers.push_back(integer_for(graph_[next]));
  }
  return integers_.at(value);
}

HostInteger Planner::integer_for(const Node& node) const {
  if (const auto* input = node.as<graph::ScalarInput>()) {
    return {HostInteger::Input{input->position}, node.dtype};
  }
  if (const auto* size = node.as<graph::SizeValue>()) return {HostInteger::Size{size->value}};
  if (const auto* constant = node.as<graph::Constant>()) {
    const Literal wide = Literal::of(constant->value.number(), DType::Int64);
    return {HostInteger::Size{std::get<int64_t>(wide.number())}};
  }
  HostInteger::Formula formula{segment::host_operator(graph_, node)};
  for (size_t k = 0; k < node.operands.size(); ++k) {
    formula.operands[k] = integers_.at(node.operands[k]);
  }
  return {formula, node.dtype};
}

int Planner::tensor_holding(Value value) const {
  return holders_.at(graph::first_base(graph_, value));
}

Planner::Location Planner::whole(int tensor) const {
  return {tensor, {.strides = plan_.tensors[tensor].strides}};
}

Planner::Location Planner::locate(Value value) const {
  const Shape& shape = graph_[value].shape;
  if (assumptions_.example(sym::product(shape)) == 0) {
    return {std::nullopt, {.strides = row_major_strides(shape)}};
  }
  Place place = places_.find(value).value();
  return {tensor_holding(place.memory), std::move(place)};
}

// A kernel reads any other view only if that has been given memory of its own.
Planner::Location Planner::locate_source(Value value) const {
  return graph_[value].is<graph::DynamicSlice>() ? locate(value) : whole(tensor_holding(value));
}

Planner::Location Planner::locate_result(const Piece::Result& result) {
  if (result.output) {
    const int tensor = output_tensors_[*result.output];
    holders_.try_emplace(result.value, tensor);
    return whole(tensor);
  }
  if (const auto landing = landings_.find(result.value); landing != landings_.end()) {
    const Node& update = graph_[landing->second];
    const std::span<const Value> operands = update.operands;
    const bool clamps = update.as<graph::UpdateSlice>()->clamps;
    return {tensor_holding(operands[0]),
            places_.window(operands[0], graph_[operands[1]].shape, operands.subspan(2), clamps)
                .value()};
  }
  if (!graph::base_of(graph_, result.value)) {
    holders_[result.value] = add_intermediate(graph_[result.value]);
  }
  return whole(tensor_holding(result.value));
}

runtime::Step& Planner::add_step(std::vector<Location>& inputs,
                                 const std::vector<Location>& outputs) {
  std::vector<Location> locations = inputs;
  for (const std::vector<Location>* list : {&std::as_const(locations), &outputs}) {
    for (const Location& location : *list) {
      for (const Place::Shift& shift : location.place.shifts) {
        if (!places_.is_on_host(shift.start)) inputs.push_back(locate(shift.start));
      }
    }
  }
  auto next_start = static_cast<int>(locations.size());
  locations = inputs;
  locations.insert(locations.end(), outputs.begin(), outputs.end());

  runtime::Step& step = plan_.steps.emplace_back();
  step.input_count = static_cast<int>(inputs.size());
  for (int position = 0; const auto& [tensor, place] : locations) {
    const int width = tensor ? size_of(plan_.tensors[*tensor].dtype) : 0;
    step.operands.push_back({tensor, place.offset * width});
    for (const auto& [start, last, stride, clamps] : place.shifts) {
      if (places_.is_on_host(start)) {
        step.operands.back().shifts.push_back({add_integer(start), last, stride * width});
      } else {
        step.held_starts.push_back({.operand = position,
                                    .shift = {next_start++, last, stride * width},
                                    .dtype = graph_[start].dtype,
                                    .clamps = clamps});
      }
    }
    ++position;
  }
  return step;
}

int Planner::alignment_of(const Location& location) const {
  if (!location.tensor) return kWidestAccessBytes;
  const int tensor = *location.tensor;
  const int width = size_of(plan_.tensors[tensor].dtype);
  const int bytes =
      tensor < plan_.input_count ? frame_.alignments.value()[tensor] : kWidestAccessBytes;
  if (location.place.offset == 0 && location.place.shifts.empty()) return bytes;
  int elements = sym::alignment_of(location.place.offset, bytes / width, assumptions_);
  for (const Place::Shift& shift : location.place.shifts) {
    elements = sym::alignment_of(shift.stride, elements, assumptions_);
  }
  return elements * width;
}

std::string Planner::name_of(const Location& location) const {
  return location.tensor ? plan_.tensors[*location.tensor].name : "empty";
}

schedule::Segment Planner::begin_kernel(const Piece& piece) {
  schedule::Segment segment{piece.graph};
  std::vector<Location> inputs;
  std::vector<Location> outputs;
  for (const Value source : piece.sources) inputs.push_back(locate_source(source));
  for (int position = 0; const Piece::Result& result : piece.results) {
    const Location& output = outputs.emplace_back(locate_result(result));
    const bool is_new = result.output ? !graph_.outputs()[*result.output].updates
                                      : !landings_.contains(result.value) &&
                                            !graph_[result.value].is<graph::Scatter>();
    if (!is_new) segment.output_strides[position] = output.place.strides;
    for (int source = 0; source < std::ssize(inputs); ++source) {
      if (inputs[source].tensor == output.tensor) segment.overwrites.emplace_back(position, source);
    }
    segment.output_names.push_back(name_of(output));
    if (frame_.alignments) segment.output_alignments.push_back(alignment_of(output));
    ++position;
  }
  for (const runtime::HeldStart& held : add_step(inputs, outputs).held_starts) {
    segment.graph.add(graph::TensorInput{held.shift.start, held.dtype, {}});
  }
  for (const Location& input : inputs) {
    segment.input_strides.push_back(input.place.strides);
    segment.input_names.push_back(name_of(input));
    if (frame_.alignments) segment.input_alignments.push_back(alignment_of(input));
  }
  return segment;
}

OutputStrides chosen_strides(const schedule::Schedule& schedule) {
  OutputStrides chosen;
  for (const schedule::Stage& stage : schedule.stages()) {
    for (const schedule::Result& result : stage.results) {
      const auto [kind, position] = result.layout.buffer;
      if (kind == schedule::Buffer::Kind::Output &&
          !schedule.segment().output_strides.contains(position))
        chosen.emplace_back(position, result.layout.strides);
    }
  }
  return chosen;
}

void Planner::end_kernel(const OutputStrides& strides, runtime::KernelStep kernel) {
  runtime::Step& step = plan_.steps.back();
  step.action = std::move(kernel);
  for (const auto& [position, chosen] : strides)
    plan_.tensors[step.operands[step.input_count + position].tensor.value()].strides = chosen;
}

void Planner::add_sort(const Piece& piece, runtime::KernelStep kernel) {
  std::vector<Location> inputs = {locate(graph_[piece.node.value()].operands[0])};
  add_step(inputs, {locate_result(piece.results.at(0))}).action = std::move(kernel);
}

void Planner::add_collective(const Piece& piece) {
  const Node& node = graph_[piece.node.value()];
  const graph::Collective& collective = *node.as<graph::Collective>();
  // The count is that of a block, where there are blocks.
  Shape counted =
      collective.kind == CollectiveKind::AllGather ? graph_[node.operands[0]].shape : node.shape;
  if (collective.kind == CollectiveKind::AllToAll) counted[0] = 1;
  std::vector<Location> inputs = {locate(node.operands[0])};
  add_step(inputs, {locate_result(piece.results.at(0))}).action =
      runtime::CollectiveStep{collective.kind,   collective.combiner.value_or(ops::Combine::Sum),
                              node.dtype,        sym::product(counted),
                              collective.groups, collective.foreign};
}

Frame Planner::begin_loop(const Piece& piece) {
  const Node& node = graph_[piece.node.value()];
  const graph::Loop& loop = *node.as<graph::Loop>();
  Frame body{.strides = {{}},
             .names = {strformat("{}loop{}", frame_.prefix, plan_.steps.size())},
             .prefix = strformat("{}loop{}_", frame_.prefix, plan_.steps.size())};
  if (frame_.alignments) body.alignments = {{kWidestAccessBytes}};
  std::vector<Location> inputs;
  for (const Value operand : node.operands) {
    const Location& input = inputs.emplace_back(locate(operand));
    const int tensor = input.tensor.value_or(plan_.input_count);
    if (tensor >= plan_.input_count || frame_.temporaries.contains(tensor)) {
      body.temporaries.insert(static_cast<int>(body.strides.size()));
    }
    body.strides.push_back(input.place.strides);
    body.names.push_back(name_of(input));
    if (body.alignments) body.alignments->push_back(alignment_of(input));
  }

  runtime::LoopStep action{loop.count};
  std::vector<Location> buffers;
  for (int k = 0; k < loop.carried_count(); ++k) {
    if (loop.updates_in_place(k)) continue;
    const Node& carried = graph_[node.operands[k]];
    const auto fresh = [&] {
      return inputs[k].tensor ? whole(add_intermediate(carried)) : inputs[k];
    };
    const auto result = std::ranges::find(piece.results, k, [&](const Piece::Result& each) {
      return graph_[each.value].as<graph::LoopResult>()->position;
    });
    buffers.push_back(result != piece.results.end() ? locate_result(*result) : fresh());
    body.names.push_back(name_of(buffers.back()));
    buffers.push_back(fresh());
    body.strides[1 + k] = row_major_strides(carried.shape);
    body.names[1 + k] = name_of(buffers.back());
    action.next_inputs.push_back(1 + k);
  }
  add_step(inputs, buffers).action = std::move(action);
  return body;
}

void Planner::end_loop(runtime::Plan body) {
  std::get<runtime::LoopStep>(plan_.steps.back().action).body =
      std::make_shared<const runtime::Plan>(std::move(body));
}

runtime::Plan Planner::finish(const std::map<int, Shape>& shapes) && {
  std::set<int> used_later;
  for (runtime::Step& step : plan_.steps | std::views::reverse) {
    for (const runtime::Operand& operand : step.operands) {
      const int tensor = operand.tensor.value_or(-1);
      const bool is_intermediate = tensor >= plan_.input_count + plan_.output_count;
      if (is_intermediate && used_later.insert(tensor).second) step.frees.push_back(tensor);
    }
  }
  for (size_t output = 0; output < views_.size(); ++output) {
    if (const std::optional<View>& view = views_[output]) {
      const int base = view->base < plan_.input_count
                           ? view->base
                           : output_tensors_[view->base - plan_.input_count];
      runtime::Tensor& tensor = plan_.tensors[output_tensors_[output]];
      segment::Strided place = view->index.within({plan_.tensors[base].strides}).value();
      // An axis of extent 1 may have any stride, and libraries take 0 for a broadcast.
      for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
        if (tensor.sizes[axis] == 1) place.strides[axis] = 1;
      }
      tensor.strides = std::move(place.strides);
      tensor.alias = {base, place.offset};
    }
  }
  for (const auto& [output, shape] : shapes) {
    runtime::Tensor& tensor = plan_.tensors[output_tensors_[output]];
    tensor.sizes = shape;
    tensor.strides = row_major_strides(shape);
  }
  overlap_collectives(plan_, frame_.inputs_overlap);
  return std::move(plan_);
}

}  // namespace frit::plan
