#pragma once

#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/node.h"

namespace frit::graph {

struct Output {
  Value value;
  /// The axes in memory, outermost first. Without it the compiler chooses.
  std::optional<std::vector<int>> axis_order;
  /// Whether it may share the memory of an input or of an earlier output, where it is a view of
  /// one.
  bool may_be_view = false;
  /// The position of an input of the same dtype and shape that it overwrites, in place of being
  /// returned. Every read in the call sees the old value.
  std::optional<int> updates;
  /// A number for the computed tensor that the user made it from by views alone; none for an input.
  /// It shares memory only within that family, even if a pass finds another tensor to be equal.
  std::optional<int> family;

  friend auto operator<=>(const Output&, const Output&) = default;
};

/// A program over tensors. Nodes never change and come after their operands, so that a pass is one
/// loop and nothing recurses on the graph's depth. A call that throws changes nothing.
class Graph {
 public:
  /// Checks the operation against its operands, and works out its dtype and shape. What depends on
  /// symbols is checked when they are known: see `with_constant_shapes`. Errors start with `label`,
  /// or else with the operation's own name.
  Value add(Operation operation, std::vector<Value> operands = {}, std::string_view label = {});

  Value apply(Op op, std::vector<Value> operands) {
    return add(Elementwise{op}, std::move(operands));
  }
  Value cast(Value value, DType dtype) { return add(Elementwise{Op::Cast, dtype}, {value}); }
  /// These two add nothing if it has that shape.
  Value broadcast(Value value, Shape shape) {
    return (*this)[value].shape == shape ? value : add(Broadcast{std::move(shape)}, {value});
  }
  Value reshape(Value value, Shape shape) {
    if ((*this)[value].shape == shape) return value;
    return add(Reshape{.shape = std::move(shape), .infers = false}, {value});
  }
  Value constant(Number number, DType dtype) { return add(Constant{Literal::of(number, dtype)}); }

  /// Declares the next input. An extent of -1 becomes a new symbol.
  Value add_tensor_input(DType dtype, std::span<const int64_t> extents);
  Value add_scalar_input(DType dtype);

  void add_output(Output output);
  /// Leaves the graph with none.
  std::vector<Output> take_outputs() { return std::exchange(outputs_, {}); }
  /// Raises the error, if any, of an output that overwrites the input at `position` with `value`.
  void check_update(int position, Value value, std::string_view label) const;

  const Node& operator[](Value value) const { return nodes_[value.id]; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const std::vector<Node>& nodes() const { return nodes_; }
  /// The value of each node, in order. Nodes that are added later are not in the range.
  auto values() const {
    return std::views::iota(0, size()) | std::views::transform([](int id) { return Value{id}; });
  }
  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  /// The input that `output` overwrites; an id of -1 if it is returned.
  Value target_of(const Output& output) const {
    return output.updates ? inputs_[*output.updates] : Value{};
  }

  /// The inputs declared so far use the parameters s0 up to, but not including, this one.
  int symbol_count() const { return symbol_count_; }

  /// If it is one rank's part of a graph, how that was cut. The ranks then compare this and their
  /// inputs' shapes in each call, even if it has no collective.
  std::string shardings;

 private:
  std::vector<Node> nodes_;
  std::vector<Value> inputs_;
  std::vector<Output> outputs_;
  int symbol_count_ = 0;
};

/// "t3"
std::string to_string(Value value);
/// One line for each node.
std::string to_string(const Graph& graph);

}  // namespace frit::graph
