#pragma once

#include <optional>

#include "schedule/ir/buffer.h"
#include "segment/example.h"
#include "symbolic/scope.h"

namespace frit::segment {

/// How a tensor lies in memory, counted in elements.
struct Strided {
  Shape strides;
  Expr offset;
};

Shape row_major_strides(const Shape& shape);

/// The index of a view's element in a tensor behind it, which is at first the view itself.
///
///   x[4, 6] transposed, rows 2:5      index [i1, i0 + 2]
///   within a row-major x              strides [1, 6], offset 2
class ViewIndex {
 public:
  ViewIndex(const Shape& shape, sym::Assumptions& assumptions);

  /// Goes on to the operand of `view`, which is the tensor reached so far.
  void step_back(const Graph& graph, const Node& view);

  /// Whether strides that are not negative describe the view, whatever such strides that tensor
  /// has.
  bool suits_any_layout() const;

  /// How the view lies if that tensor lies as `base`; nothing if strides cannot describe it. An
  /// axis of extent 1 has the stride 0.
  std::optional<Strided> within(const Strided& base) const;

 private:
  /// A loop for each of the view's axes.
  sym::Scope scope_;
  schedule::Index index_;
};

}  // namespace frit::segment
