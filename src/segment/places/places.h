#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// Where a tensor's elements lie in the memory of another. All is counted in elements.
///
///   x[16, 8, 32], plane i, rows 2:6      offset 64, strides [32, 1], shift {i, 15, 256}
struct Place {
  /// Adds `stride` times the value of `start`, which belongs between 0 and `last`.
  struct Shift {
    Value start;
    Expr last;
    Expr stride;
    /// If not, any other value is an error.
    bool clamps = false;
  };

  Value memory;
  Shape strides;
  Expr offset;
  std::vector<Shift> shifts;
};

/// Takes up to three bool, int32 or int64 scalars, widened to int64. Its result is yet to be
/// narrowed to its dtype.
using HostOperator = int64_t (*)(int64_t, int64_t, int64_t);

/// What does the work of `node` on the host; null unless it is plain arithmetic on scalars.
HostOperator host_operator(const Graph& graph, const Node& node);

/// Finds the places of the views of a graph, which may be growing.
class Places {
 public:
  /// Gives the strides of a node that is no view, if it is in memory and they are known.
  using StridesOf = std::function<std::optional<Shape>(Value)>;

  Places(const Graph& graph, sym::Assumptions& assumptions, StridesOf strides_of)
      : graph_(graph), assumptions_(assumptions), strides_of_(std::move(strides_of)) {}

  /// Nothing unless `value` is such a node, or views and dynamic slices of one that strides can
  /// describe.
  std::optional<Place> find(Value value) const;

  /// The part of `base` that an update of this shape, at these starts, overwrites.
  std::optional<Place> window(Value base, const Shape& shape, std::span<const Value> starts,
                              bool clamps) const;

  /// Whether a tensor of this shape lies there row-major, with no gap. Only a yes may be relied on.
  bool is_dense(const Place& place, const Shape& shape) const;

  /// Whether the host can work `value` out from sizes, scalar inputs and loop counters. Any other
  /// start is *held* in memory.
  bool is_on_host(Value value);
  bool has_held_start(const Place& place);

 private:
  bool follow(const Node& view, Place& place) const;
  void shift(Place& place, int axis, Value start, const Expr& last, bool clamps) const;

  const Graph& graph_;
  sym::Assumptions& assumptions_;
  StridesOf strides_of_;
  /// For the nodes up to the latest that was asked about.
  std::vector<bool> is_on_host_;
};

}  // namespace frit::segment
