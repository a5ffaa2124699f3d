// The layouts that a reduction needs of its windows, and of the weights that it multiplies them by.

#include <algorithm>
#include <optional>

#include "graph/windows.h"
#include "segment/layouts/copies.h"

namespace frit::segment {
namespace {

/// With so many taps, and rows this short, vectors along the channels repay two transposes.
constexpr int64_t kFewestTapsToTranspose = 16;
constexpr int64_t kLongestRowToTranspose = 64;

/// No tap of a long window is unrolled, so each would test for padding at run time.
Value with_long_windows_padded(Copies& copies, Value windows) {
  const std::optional<Value> image = graph::unfolded_tensor(copies.graph, windows);
  if (!image || !copies.is_padded(*image) ||
      copies.example.sizes(windows).back() <= graph::kLongestShortWindow)
    return windows;
  const graph::Boundary padded{.reason = "each tap of its long windows would test for padding"};
  return copies.replacing(windows, *image, copies.stored(*image, padded));
}

/// The longest axis of the result along which broadcast `weights` differ.
std::optional<int> channel_axis(const Copies& copies, Value weights, const Reduce& reduce) {
  const Node& node = copies.graph[weights];
  if (!node.is<graph::Broadcast>() || copies.graph[node.operands[0]].rank() != node.rank())
    return std::nullopt;
  if (reduce.axes.front() == 0) return std::nullopt;
  const Sizes sizes = copies.example.sizes(node.operands[0]);
  const auto longest = std::max_element(sizes.begin(), sizes.begin() + reduce.axes.front());
  return *longest > 1 ? std::optional<int>(longest - sizes.begin()) : std::nullopt;
}

/// The same windows, over a copy of their image that is dense along the channels, if that pays.
std::optional<Value> transposed(Copies& copies, Value windows, int channels, const Reduce& reduce) {
  const Sizes sizes = copies.example.sizes(windows);
  int64_t taps = 1;
  for (const int axis : reduce.axes) taps *= sizes[axis];
  const std::optional<Value> padded = graph::unfolded_tensor(copies.graph, windows);
  const int64_t stride = copies.strides(windows)[channels];
  if (!padded || stride == 1 || taps < kFewestTapsToTranspose ||
      sizes[channels] < kShortestDenseRun ||
      sizes[reduce.axes.front() - 1] > kLongestRowToTranspose)
    return std::nullopt;
  const Value image = copies.without_own_padding(*padded);
  const Sizes strides = copies.strides(image);
  const auto axis = static_cast<int>(std::ranges::find(strides, stride) - strides.begin());
  if (axis == std::ssize(strides)) return std::nullopt;
  return copies.replacing(windows, image, copies.stored_with_last(image, axis));
}

}  // namespace

Value add_window_reduction(Copies& copies, const Node& reduction, Value elements) {
  Graph& graph = copies.graph;
  const auto& reduce = std::get<Reduce>(reduction.operation);
  if (!graph[elements].applies(Op::Mul))
    return graph.add(reduce, {with_long_windows_padded(copies, elements)});

  std::vector<Value> factors = graph[elements].operands;
  auto& windows = factors[0];
  auto& weights = factors[1];
  std::optional<Value> copied;
  if (const std::optional<int> channels = channel_axis(copies, weights, reduce);
      channels && graph[windows].rank() > 0) {
    copied = transposed(copies, windows, *channels, reduce);
    windows = copied.value_or(windows);
    if (copies.strides(windows)[*channels] == 1 && copies.strides(weights)[*channels] != 1)
      weights = copies.stored_with_last(weights, *channels);
  }
  windows = with_long_windows_padded(copies, windows);
  if (factors != graph[elements].operands) elements = graph.apply(Op::Mul, factors);
  const Value sums = graph.add(reduce, {elements});
  return copied
             ? copies.stored(sums, {.reason = "its readers may want the layout that its input had"})
             : sums;
}

}  // namespace frit::segment
