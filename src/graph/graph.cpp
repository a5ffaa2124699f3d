#include "graph/graph.h"

#include <algorithm>
#include <numeric>

#include "graph/typing.h"
#include "support/fail.h"

namespace frit::graph {

Permute Permute::moving(int rank, int from, int to) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return {std::move(axes)};
}

int Loop::carried_count() const { return static_cast<int>(body->outputs().size()); }

bool Loop::updates_in_place(int carried) const {
  return body->outputs()[carried].updates.has_value();
}

Value Graph::add(Operation operation, std::vector<Value> operands, std::string_view label) {
  std::vector<const Node*> operand_nodes;
  for (const Value operand : operands) {
    ensure(operand.id >= 0 && operand.id < size(), "an operand is in the graph");
    operand_nodes.push_back(&nodes_[operand.id]);
  }
  std::string name(label.empty() ? name_of(operation) : label);
  auto [dtype, shape] = infer_type(operation, operand_nodes, name);
  nodes_.push_back(
      {std::move(operation), std::move(operands), dtype, std::move(shape), std::move(name)});
  const Value value{size() - 1};
  if (nodes_.back().is_input()) inputs_.push_back(value);
  return value;
}

Value Graph::add_tensor_input(DType dtype, std::span<const int64_t> extents) {
  int next_symbol = symbol_count_;
  Shape shape;
  for (const int64_t extent : extents) {
    if (extent < -1) {
      fail("define_tensor: the shape {} has the extent {}; use -1 for one known at run time",
           bracketed(extents), extent);
    }
    shape.push_back(extent == -1 ? sym::Expr(sym::Symbol{.index = next_symbol++}) : extent);
  }
  const int position = static_cast<int>(inputs_.size());
  const Value value = add(TensorInput{position, dtype, std::move(shape)}, {}, "define_tensor");
  symbol_count_ = next_symbol;
  return value;
}

Value Graph::add_scalar_input(DType dtype) {
  return add(ScalarInput{static_cast<int>(inputs_.size()), dtype, {.index = symbol_count_++}});
}

void Graph::check_update(int position, Value value, std::string_view label) const {
  const Node& next = (*this)[value];
  const Node& target = (*this)[inputs_.at(position)];
  if (!target.is<TensorInput>()) fail("{}: input {} is not a tensor", label, position);
  if (next.dtype != target.dtype || !may_be_equal(next.shape, target.shape)) {
    fail("{}: {}{} cannot overwrite input {}, which is {}{}", label, next.dtype,
         bracketed(next.shape), position, target.dtype, bracketed(target.shape));
  }
  if (std::ranges::count(outputs_, position, &Output::updates) != 0) {
    fail("{}: another output already overwrites input {}", label, position);
  }
}

void Graph::add_output(Output output) {
  ensure(output.value.id >= 0 && output.value.id < size(), "an output is in the graph");
  const int rank = (*this)[output.value].rank();
  if (output.axis_order && !is_permutation(*output.axis_order, rank)) {
    fail("add_output: the axis order {} is not a permutation of {} axes",
         bracketed(*output.axis_order), rank);
  }
  if (output.updates) check_update(*output.updates, output.value, "add_output");
  outputs_.push_back(std::move(output));
}

}  // namespace frit::graph
