// A body is first defined in the fusion's own graph, on stand-ins for its inputs. It is then copied
// into a graph of its own, and its first nodes are left dead.

#include "frit/loops.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "api/builder/limits.h"
#include "api/ops/vocabulary.h"
#include "graph/effects.h"

namespace frit::ops {
namespace {

using api::Definition;
using graph::Node;

/// Marks the nodes that are added while it lives as those of one body.
class OpenBody {
 public:
  OpenBody(Wire counter, const Expr& count) : definition_(counter.builder->definition()) {
    definition_.open_loops.push_back({counter.value, count});
    definition_.is_scalar[counter.value.id] = true;
  }
  ~OpenBody() {
    definition_.enclose(definition_.open_loops.back().counter);
    definition_.open_loops.pop_back();
  }
  OpenBody(const OpenBody&) = delete;
  OpenBody& operator=(const OpenBody&) = delete;

 private:
  Definition& definition_;
};

/// Copies the body that was opened last.
class BodyCopier {
 public:
  /// `stand_ins` are the counter and the carried tensors.
  BodyCopier(const Definition& definition, std::vector<graph::Value> stand_ins)
      : definition_(definition), source_(definition.graph), inputs_(std::move(stand_ins)) {}

  graph::Graph copy(const std::vector<graph::Value>& outputs) {
    const std::vector<bool> copied = find_nodes(outputs);
    graph::Graph body;
    std::vector<graph::Value> images(source_.size());
    for (int position = 0; const graph::Value input : inputs_) {
      const Node& node = source_[input];
      images[input.id] = is_passed_by_value(input)
                             ? body.add(graph::ScalarInput{position++, node.dtype})
                             : body.add(graph::TensorInput{position++, node.dtype, node.shape});
    }
    for (graph::Value value{0}; value.id < source_.size(); ++value.id) {
      if (!copied[value.id]) continue;
      std::vector<graph::Value> operands = source_[value].operands;
      for (graph::Value& operand : operands) operand = images[operand.id];
      images[value.id] = body.add(source_[value].operation, operands, source_[value].label);
    }
    for (const graph::Value output : outputs) body.add_output({images[output.id]});
    return body;
  }

  /// After `copy`: the stand-ins, and then the values that the body takes from around it.
  const std::vector<graph::Value>& inputs() const { return inputs_; }

 private:
  bool is_passed_by_value(graph::Value value) const {
    const Node& node = source_[value];
    return (node.is<graph::ScalarInput>() && !is_complex(node.dtype)) ||
           value == definition_.seed ||
           std::ranges::count(definition_.open_loops, value, &api::OpenLoop::counter) != 0;
  }

  /// A view or a scalar from before the loop is made again inside, where it needs no memory.
  bool is_taken(graph::Value value) const {
    const Node& node = source_[value];
    if (node.is_input() || is_passed_by_value(value)) return true;
    return value < inputs_.front() && !definition_.is_scalar[value.id] && !node.is_view() &&
           !node.is<graph::DynamicSlice, graph::Iota>();
  }

  std::vector<bool> find_nodes(const std::vector<graph::Value>& outputs) {
    std::vector<bool> needed(source_.size());
    for (const graph::Value output : outputs) needed[output.id] = true;
    const graph::Value first = inputs_.front();
    const graph::Value last_stand_in = inputs_.back();
    for (graph::Value value{source_.size() - 1}; value.id >= 0; --value.id) {
      if (value > first && !definition_.is_enclosed(value) &&
          graph::has_effect(source_, source_[value])) {
        needed[value.id] = true;
      }
      if (!needed[value.id]) continue;
      const bool is_stand_in = value >= first && value <= last_stand_in;
      if (is_stand_in || is_taken(value)) {
        needed[value.id] = false;
        if (!is_stand_in) inputs_.push_back(value);
        continue;
      }
      for (const graph::Value operand : source_[value].operands) needed[operand.id] = true;
    }
    return needed;
  }

  const Definition& definition_;
  const graph::Graph& source_;
  std::vector<graph::Value> inputs_;
};

/// Calls `define`, and appends to `operands` what the body takes beside those, which are carried.
graph::Graph define_body(Builder& builder, const Expr& count, const LoopBody& define,
                         std::vector<Wire>& operands) {
  // Nothing looks through a boundary, as it might through a constant.
  const auto stand_in = [&](Wire like) { return builder.add(graph::Boundary{}, {like}); };
  const Wire counter = stand_in(builder.size(0));
  const OpenBody open(counter, count);
  std::vector<graph::Value> stand_ins = {counter.value};
  std::vector<Tensor> carried;
  for (const Wire first : operands) {
    const Wire current = stand_in(first);
    stand_ins.push_back(current.value);
    carried.push_back(builder.tensor(current));
  }

  const auto outputs = transformed(define(builder.scalar(counter), carried),
                                   [&](const Value& next) { return builder.take(next).value; });
  if (outputs.size() != carried.size()) {
    fail("for_loop: the body is given {} carried value{}, but returns {}", carried.size(),
         carried.size() == 1 ? "" : "s", outputs.size());
  }
  BodyCopier copier(builder.definition(), std::move(stand_ins));
  graph::Graph body = copier.copy(outputs);
  for (size_t k = 1 + carried.size(); k < copier.inputs().size(); ++k) {
    operands.push_back({&builder, copier.inputs()[k]});
  }
  return body;
}

}  // namespace

std::vector<Tensor> for_loop(const Fusion& fusion, const Operand& count, const LoopBody& body,
                             const std::vector<Value>& carried) {
  Builder builder(fusion, "for_loop");
  if (builder.definition().open_loops.size() == api::kMostNestedLoops) {
    fail("for_loop: loops may nest {} deep; merge some of them", api::kMostNestedLoops);
  }
  const Expr iterations = builder.take_size(count, "count");
  std::vector<Wire> operands =
      transformed(carried, [&](const Value& x) { return builder.take(x); });
  auto copy =
      std::make_shared<const graph::Graph>(define_body(builder, iterations, body, operands));
  const Wire loop = builder.add(graph::Loop{iterations, std::move(copy)}, operands);

  std::vector<Tensor> results;
  results.reserve(carried.size());
  for (int k = 0; k < std::ssize(carried); ++k) {
    results.push_back(builder.tensor(builder.add(graph::LoopResult{k}, {loop})));
  }
  return results;
}

}  // namespace frit::ops
