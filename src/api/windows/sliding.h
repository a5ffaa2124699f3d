#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "api/ops/vocabulary.h"

// What convolution and pooling share.

namespace frit::ops {

/// How windows slide along one axis.
struct Slide {
  Expr size;
  int64_t step = 1;
  int64_t dilation = 1;
  /// How far before the axis the first window starts. It may be negative.
  Expr before;
  Expr count;
  /// Whether each window lists its elements backwards.
  bool is_reversed = false;

  /// From a window's first element to its last.
  Expr span() const { return (size - 1) * dilation + 1; }
};

/// The windows along the axes from `first_axis` on, with `fill` wherever they leave `x`.
///
///   x[N, H, W, C], from axis 1      [N, count 0, count 1, C, size 0, size 1]
Wire windows_of(Wire x, int first_axis, std::span<const Slide> slides, Wire fill);

/// `given`, with an entry for each of `count` axes. None may be below `least`.
PerAxis for_each_axis(const Builder& builder, PerAxis given, int count, std::string_view role,
                      int64_t least);

using ShapeCheck = std::function<void(std::span<const std::vector<int64_t>>)>;

/// Has `check` look at these shapes, as soon as they are known.
void require_of_shapes(Builder& builder, const std::vector<Shape>& shapes, ShapeCheck check);

/// Requires that each slide have a window, with an element. They are along the last axes of `x`.
void require_windows(Wire x, std::span<const Slide> slides);

/// `count` axes in a row, from `first`.
std::vector<int> axes_from(int first, int count);

/// `x`, with its axes in the order of the `runs`, one after another.
Wire with_axes(Wire x, const std::vector<std::vector<int>>& runs);

/// The shapes, end to end.
Shape joined(const std::vector<Shape>& parts);

}  // namespace frit::ops
