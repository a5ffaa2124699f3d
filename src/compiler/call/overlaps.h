#pragma once

#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::compiler {

/// Whether some byte belongs to an element of each. It is exact, so `x[::2]` and `x[1::2]` share
/// none, and nor do two blocks of a matrix's columns.
bool share_elements(const ArrayView& a, const ArrayView& b);

/// Checks the memory of the inputs that a graph updates.
class Overlaps {
 public:
  explicit Overlaps(const graph::Graph& graph);

  /// Whether the addresses of one of them span any of another input's. The arguments need not be
  /// valid.
  bool found_in(std::span<const Argument> arguments) const {
    return !targets_.empty() && search(arguments);
  }

  /// Raises an error if two elements of one of them may share an address.
  void check_targets(std::span<const Argument> arguments) const;
  /// Raises an error if two of them share a byte. Those that only interleave do not.
  void check_targets_apart(std::span<const Argument> arguments) const;

 private:
  bool search(std::span<const Argument> arguments) const;

  std::vector<int> targets_;
};

}  // namespace frit::compiler
