#include "segment/cuts/rows.h"

#include <algorithm>

#include "support/match.h"

namespace frit::segment {
namespace {

/// For each axis, the digits of that coordinate.
using RowsByAxis = std::vector<Rows>;

std::optional<RowsByAxis> by_axis(const Rows& rows, const Sizes& sizes) {
  RowsByAxis result(sizes.size());
  int64_t step = 1;
  for (size_t axis = sizes.size(); axis-- > 0; step *= sizes[axis]) {
    for (const auto [stride, extent] : rows) {
      const int64_t low = std::max(step, stride);
      const int64_t high = std::min(step * sizes[axis], stride * extent);
      if (low >= high) continue;
      if (low % step != 0 || low % stride != 0 || high % low != 0 ||
          step * sizes[axis] % high != 0 || stride * extent % high != 0) {
        return std::nullopt;
      }
      result[axis].push_back({low / step, high / low});
    }
  }
  return result;
}

Rows flattened(const RowsByAxis& axes, const Sizes& sizes) {
  int64_t step = 1;
  for (const int64_t size : sizes) step *= size;
  Rows rows;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    step /= sizes[axis];
    for (const auto [stride, extent] : axes[axis]) {
      if (!rows.empty() && rows.back().stride == step * stride * extent) {
        rows.back() = {step * stride, rows.back().extent * extent};
      } else if (extent > 1) {
        rows.push_back({step * stride, extent});
      }
    }
  }
  return rows;
}

RowsByAxis kept_axes(const Example& example, Value reduction) {
  const auto* scan = example.graph[reduction].as<graph::Scan>();
  RowsByAxis axes;
  for (const int64_t size : example.sizes(reduction)) axes.push_back({{1, size}});
  if (scan != nullptr) axes[scan->axis].clear();
  return axes;
}

}  // namespace

Rows rows_read(const Example& example, Value reduction) {
  return flattened(kept_axes(example, reduction),
                   example.sizes(example.graph[reduction].operands[0]));
}

Rows rows_made(const Example& example, Value reduction) {
  return flattened(kept_axes(example, reduction), example.sizes(reduction));
}

bool blocks_take_whole_rows(const Example& example, Value reduction, const Rows& rows) {
  const Node& node = example.graph[reduction];
  const Sizes sizes = example.sizes(node.operands[0]);
  const int axis = node.as<Reduce>()->blocks.value().axis;
  const std::optional<RowsByAxis> axes = by_axis(rows, sizes);
  return axes && (*axes)[axis] == Rows{{1, sizes[axis]}};
}

std::optional<Rows> rows_in_user(const Example& example, Value user, int operand,
                                 const Rows& rows) {
  const Node& node = example.graph[user];
  const Sizes sizes = example.sizes(user);
  if (node.is_pointwise()) return rows;
  if (node.is<graph::Reshape>()) return by_axis(rows, sizes) ? std::optional(rows) : std::nullopt;

  const std::optional<RowsByAxis> before = by_axis(rows, example.sizes(node.operands[operand]));
  if (!before) return std::nullopt;
  RowsByAxis after = *before;
  const bool survives = match(
      node.operation,
      [&](const graph::Permute& permute) {
        std::ranges::transform(permute.axes, after.begin(),
                               [&](int axis) { return (*before)[axis]; });
        return true;
      },
      [&](const graph::Broadcast&) {
        after.insert(after.begin(), sizes.size() - after.size(), Rows());
        return true;
      },
      [&](const graph::Slice& slice) { return after[slice.axis].empty(); },
      [&](const graph::Unfold& unfold) {
        after.emplace_back();
        return after[unfold.axis].empty();
      },
      [&](const graph::Cat& cat) { return after[cat.axis].empty(); },
      [&](const graph::Gather& gather) { return operand == 1 || after[gather.axis].empty(); },
      [&](const graph::Boundary&) { return true; }, [](const auto& /*scatter*/) { return false; });
  return survives ? std::optional(flattened(after, sizes)) : std::nullopt;
}

}  // namespace frit::segment
