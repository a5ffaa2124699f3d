#include "schedule/ir/epilogue.h"

#include <algorithm>

#include "schedule/ir/views.h"

namespace frit::schedule {
namespace {

using graph::Node;
using graph::Value;
using Obstacle = std::string_view;

/// Why `user` is not pointwise over `operand`; empty if it is.
Obstacle obstacle(const Node& user, const Node& operand) {
  constexpr Obstacle kSpreads = "a broadcast after a product is not pointwise over it";
  if (user.is<graph::Check, graph::Reshape, graph::Permute, graph::Boundary>()) return "";
  if (user.is<graph::Elementwise>()) return user.rank() == operand.rank() ? "" : kSpreads;
  if (user.is<graph::Broadcast>()) {
    return sym::product(user.shape) == sym::product(operand.shape) ? "" : kSpreads;
  }
  if (user.is<graph::Reduce>()) return "a reduction after a product is not pointwise over it";
  if (user.is<graph::Scan>()) return "a scan after a product is not pointwise over it";
  if (user.is<graph::Slice>()) return "a slice after a product is not pointwise over it";
  if (user.is<graph::Unfold>()) return "a window after a product is not pointwise over it";
  if (user.is<graph::Cat>()) return "a cat after a product is not pointwise over it";
  if (user.is<graph::Matmul>()) return "a product after a product is not pointwise over it";
  return "a gather or a scatter after a product is not pointwise over it";
}

}  // namespace

Index product_element(const graph::Shape& shape) {
  Index index(shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) index[axis] = product_variable(axis);
  }
  return index;
}

sym::Scope product_scope(const graph::Shape& shape, sym::Assumptions& assumptions) {
  sym::Scope scope(assumptions);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    scope = scope.with_loop({product_variable(axis), 0, shape[axis]});
  }
  return scope;
}

void Epilogues::start(Value product) {
  images_[product] = {graph_[product].shape, product_element(graph_[product].shape)};
}

Obstacle Epilogues::extend(Value user, Value operand) {
  if (const Obstacle reason = obstacle(graph_[user], graph_[operand]); !reason.empty())
    return reason;
  const Image image{images_.at(operand).product_shape, index_in_user(user, operand)};
  return images_.try_emplace(user, image).first->second == image
             ? ""
             : "it meets a product of another shape, or in another order";
}

Obstacle Epilogues::cover_graph() {
  bool reduces = false;
  for (Value value{0}; value.id < graph_.size(); ++value.id) {
    const Node& node = graph_[value];
    for (const Value operand : node.operands) {
      const Obstacle reason = contains(operand) ? extend(value, operand) : "";
      if (!reason.empty()) return reason;
    }
    if (node.is<graph::Matmul>()) start(value);
    reduces |= node.is<graph::Reduce, graph::Scan>();
  }
  if (images_.empty()) return "there is no product";
  if (reduces) return "a kernel with a product has no reduction";
  const graph::Shape& shape = images_.begin()->second.product_shape;
  const auto follows = [&](const graph::Output& output) {
    return contains(output.value) && images_.at(output.value).product_shape == shape;
  };
  return std::ranges::all_of(graph_.outputs(), follows)
             ? ""
             : "an output is not pointwise over the product";
}

Index Epilogues::index_in_user(Value user, Value operand) const {
  const Node& node = graph_[user];
  const Image& image = images_.at(operand);
  if (!node.is_view()) return image.index;
  if (const auto* permute = node.as<graph::Permute>()) {
    Index index;
    for (const int axis : permute->axes) index.push_back(image.index[axis]);
    return index;
  }
  const sym::Scope scope = product_scope(image.product_shape, assumptions_);
  const graph::Shape& before = graph_[operand].shape;
  const Node inverse{graph::Reshape{before}, {user}, node.dtype, before};
  return index_in_operand(graph_, inverse, image.index, scope);
}

bool passes_to_product(const Node& node) {
  const auto* elementwise = node.as<graph::Elementwise>();
  return node.is_view() || (elementwise != nullptr && elementwise->op == graph::Op::Cast);
}

}  // namespace frit::schedule
