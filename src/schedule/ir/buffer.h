#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "graph/node.h"
#include "symbolic/simplify.h"

namespace frit::schedule {

/// A tensor's coordinates, one for each axis.
using Index = std::vector<sym::Expr>;

/// Memory that a kernel touches.
struct Buffer {
  enum class Kind : uint8_t { Input, Output, Scratch };

  Kind kind = Kind::Input;
  /// Among the segment's inputs or outputs; or among the schedule's scratch buffers.
  int position = 0;

  friend auto operator<=>(const Buffer&, const Buffer&) = default;
};

/// Where a tensor's elements lie.
struct Placement {
  Buffer buffer;
  graph::Shape strides;
  /// Of the element at index zero, which a window in scratch memory need not hold.
  sym::Expr origin;

  /// In elements, from the start of the buffer.
  sym::Expr offset(const Index& index, const sym::Scope& scope) const {
    sym::Expr sum = origin;
    for (size_t axis = 0; axis < index.size(); ++axis) sum = sum + index[axis] * strides[axis];
    return sym::recombine(sum, scope);
  }
};

}  // namespace frit::schedule
