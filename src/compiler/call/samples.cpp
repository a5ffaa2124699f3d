#include "compiler/call/samples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "graph/passes/rebuild.h"
#include "schedule/ir/segment.h"
#include "support/hash.h"
#include "support/transformed.h"

namespace frit::compiler {
namespace {

/// They have every remainder by 4, and lie on both sides of the sizes at which schedules change.
constexpr auto kExtents = std::to_array<int64_t>({1, 2, 3, 5, 8, 13, 22, 47, 100, 193, 509, 2051});
constexpr size_t kMostSamples = kExtents.size() * kExtents.size();

/// The strides for `sizes`, if `old_strides` are dense for `old_sizes`.
std::optional<std::vector<int64_t>> dense_like(const std::vector<int64_t>& old_sizes,
                                               const std::vector<int64_t>& old_strides,
                                               const std::vector<int64_t>& sizes) {
  std::vector<int> order = schedule::natural_order(sizes.size());
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return old_strides[axis]; });
  std::vector<int64_t> strides(sizes.size());
  int64_t old_step = 1;
  int64_t step = 1;
  for (const int axis : order | std::views::reverse) {
    if (old_sizes[axis] != 1 && old_strides[axis] != old_step) return std::nullopt;
    strides[axis] = step;
    old_step *= old_sizes[axis];
    if (__builtin_mul_overflow(step, sizes[axis], &step)) return std::nullopt;
  }
  return strides;
}

/// Whether some extent or position in the graph depends on a scalar input.
bool is_a_size(const graph::Graph& graph, sym::Symbol symbol) {
  bool is_found = false;
  for (const graph::Node& node : graph.nodes()) {
    graph::map_sizes(node.operation, [&](const sym::Expr& size) {
      is_found = is_found || size.contains(symbol);
      return size;
    });
  }
  return is_found;
}

}  // namespace

Sample::Sample(std::span<const Argument> arguments) {
  for (const Argument& argument : arguments) {
    Input& input = inputs_.emplace_back(Input{argument});
    if (auto* array = std::get_if<ArrayView>(&input.argument)) {
      input.sizes.assign(array->sizes.begin(), array->sizes.end());
      input.strides.assign(array->strides.begin(), array->strides.end());
      *array = {.dtype = array->dtype, .device = array->device};
    }
  }
}

std::vector<Argument> Sample::arguments() const {
  return transformed(inputs_, [](const Input& input) {
    Argument argument = input.argument;
    if (auto* array = std::get_if<ArrayView>(&argument)) {
      array->sizes = input.sizes;
      array->strides = input.strides;
    }
    return argument;
  });
}

std::vector<Sample> Sample::variations(const graph::Graph& graph) const {
  // The numbers in `draft` that vary, grouped by their values here.
  Sample draft = *this;
  std::map<int64_t, std::vector<int64_t*>> groups;
  for (size_t position = 0; position < inputs_.size(); ++position) {
    const graph::Node& node = graph[graph.inputs()[position]];
    Input& input = draft.inputs_[position];
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (!node.shape[axis].is_constant()) groups[input.sizes[axis]].push_back(&input.sizes[axis]);
    }
    auto* integer = std::get_if<int64_t>(std::get_if<Number>(&input.argument));
    const auto* scalar = node.as<graph::ScalarInput>();
    if (integer != nullptr && scalar != nullptr && is_a_size(graph, scalar->symbol))
      groups[*integer].push_back(integer);
  }

  const double combinations = std::pow(kExtents.size(), groups.size());
  std::multimap<double, Sample> by_distance;
  for (size_t k = 0; !groups.empty() && k < kMostSamples && static_cast<double>(k) < combinations;
       ++k) {
    // The digits of this number pick the extents.
    uint64_t choices = combinations <= kMostSamples ? k : hash_combine(0, k);
    double distance = 0;
    for (const auto& [value, members] : groups) {
      const int64_t extent = kExtents[choices % kExtents.size()];
      choices /= kExtents.size();
      for (int64_t* member : members) *member = extent;
      distance += std::abs(
          std::log(static_cast<double>(extent) / std::max(static_cast<double>(value), 1.0)));
    }
    for (size_t position = 0; position < inputs_.size(); ++position) {
      const Input& own = inputs_[position];
      Input& input = draft.inputs_[position];
      if (input.sizes == own.sizes) {
        input.strides = own.strides;
      } else {
        input.strides = dense_like(own.sizes, own.strides, input.sizes).value_or(own.strides);
      }
    }
    by_distance.emplace(distance, draft);
  }
  return transformed(by_distance, [](const auto& entry) { return entry.second; });
}

}  // namespace frit::compiler
