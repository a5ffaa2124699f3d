#include "compiler/call/call.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <tuple>
#include <utility>

#include "graph/passes/arguments.h"
#include "runtime/placement.h"
#include "schedule/ir/access.h"
#include "schedule/ir/segment.h"

namespace frit::compiler {
namespace {

using graph::Shape;
using sym::Expr;

constexpr int64_t kMostSmallElements = 16 << 10;
/// A longer loop gains little from a constant iteration count.
constexpr int64_t kLongestPinnedExtent = 256;

/// The extent of the axis of `array` with the least stride.
Expr innermost_extent(const Shape& shape, const ArrayView& array) {
  size_t innermost = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto key = [&](size_t k) {
      return std::pair(array.sizes[k] == 1 || array.strides[k] == 0, std::abs(array.strides[k]));
    };
    if (key(axis) <= key(innermost)) innermost = axis;
  }
  return shape[innermost];
}

/// Explains the strides of one tensor, from its innermost axis outwards.
Shape explain_strides(const Shape& shape, Shape strides, sym::Assumptions& assumptions) {
  const auto magnitude = [&](int axis) { return std::abs(assumptions.example(strides[axis])); };
  std::vector<int> order = schedule::natural_order(shape.size());
  // An axis of extent 1 is inside another with the same stride; among equals, later is inner.
  std::ranges::sort(order, {}, [&](int axis) {
    return std::tuple(magnitude(axis), assumptions.example(shape[axis]) != 1, -axis);
  });

  Expr dense = 1;
  for (const int axis : order) {
    const Expr actual = strides[axis];
    const int64_t value = assumptions.example(actual);
    const int64_t sign = value < 0 ? -1 : 1;
    const bool is_single = assumptions.example(shape[axis]) == 1;
    if (shape[axis] == 1) {
      strides[axis] = 0;
      continue;
    }
    if (std::abs(value) == assumptions.example(dense)) {
      strides[axis] = dense * sign;
    } else if (is_single) {
      continue;
    } else if (std::abs(value) <= schedule::kWidestShuffledStride) {
      strides[axis] = value;
    } else {
      // Any stride would be right, but a dense or a short one deserves a plan of its own.
      assumptions.holds(actual * sign - schedule::kWidestShuffledStride - 1);
      const Expr gap = actual * sign - dense;
      assumptions.holds(assumptions.example(gap) > 0 ? gap - 1 : -gap - 1);
    }
    // Libraries give an axis of extent 1 whatever stride they like.
    assumptions.require_zero(sym::if_negative(shape[axis] - 2, 0, actual - strides[axis]));
    if (value != 0) dense = strides[axis] * sign * shape[axis];
  }
  return strides;
}

}  // namespace

Variant Variant::of(const backend::Backend& backend, std::span<const Argument> arguments,
                    bool inputs_overlap) {
  Variant variant{.backend = &backend, .inputs_overlap = inputs_overlap};
  if (!backend.target().aligns_vectors) return variant;
  variant.alignments.emplace();
  for (const Argument& argument : arguments) {
    const auto* array = std::get_if<ArrayView>(&argument);
    variant.alignments->push_back(runtime::alignment_of(array != nullptr ? array->data : nullptr));
  }
  return variant;
}

std::vector<int64_t> parameters_of(const graph::Graph& graph, std::span<const Argument> arguments) {
  std::vector<int64_t> parameters = graph::bind_symbols(graph, arguments);
  for (const Argument& argument : arguments) {
    if (const auto* array = std::get_if<ArrayView>(&argument)) {
      parameters.insert(parameters.end(), array->strides.begin(), array->strides.end());
    }
  }
  return parameters;
}

bool has_only_small_tensors(const graph::Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [](const graph::Node& node) {
    return !node.is<graph::Loop>() &&
           sym::product(node.shape).constant_term() <= kMostSmallElements;
  });
}

void assume_small(const graph::Graph& graph, sym::Assumptions& assumptions) {
  for (const graph::Node& node : graph.nodes()) {
    assumptions.holds(kMostSmallElements - sym::product(node.shape));
  }
}

void pin_short_extents(const graph::Graph& graph, std::span<const Argument> arguments,
                       const std::vector<bool>& has_varied, sym::Assumptions& assumptions) {
  std::set<Expr> innermost;
  for (const graph::Node& node : graph.nodes()) {
    if (node.rank() == 0) continue;
    if (const auto* input = node.as<graph::TensorInput>()) {
      innermost.insert(
          innermost_extent(node.shape, std::get<ArrayView>(arguments[input->position])));
      for (const Expr& extent : node.shape) {
        if (assumptions.example(extent) == 1) innermost.insert(extent);
      }
    } else if (const auto* reshape = node.as<graph::Reshape>()) {
      innermost.insert(reshape->shape.back());
    }
  }
  for (const Expr& extent : innermost) {
    const std::optional<sym::Symbol> symbol = extent.as_symbol();
    if (!symbol || has_varied[symbol->index]) continue;
    // A long extent is guarded too, so that a short one later gets a plan of its own.
    if (!assumptions.holds(extent - kLongestPinnedExtent - 1)) {
      assumptions.unify(extent, assumptions.example(extent));
    }
  }
}

std::vector<Shape> assume_strides(const graph::Graph& graph, int first_stride,
                                  sym::Assumptions& assumptions) {
  std::vector<Shape> result;
  for (const graph::Value input : graph.inputs()) {
    const Shape& shape = graph[input].shape;
    Shape strides;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      strides.emplace_back(sym::Symbol{.index = first_stride++});
    }
    const bool is_empty = assumptions.example(sym::product(shape)) == 0;
    result.push_back(is_empty ? strides : explain_strides(shape, strides, assumptions));
  }
  return result;
}

}  // namespace frit::compiler
