#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "frit/array.h"
#include "graph/graph.h"

namespace frit::compiler {

/// The arguments of a call, for compiling only: its tensors have no memory.
class Sample {
 public:
  explicit Sample(std::span<const Argument> arguments);

  /// Valid while this lives.
  std::vector<Argument> arguments() const;

  /// Calls like this one, with short and long extents where `graph` has symbols. Extents that are
  /// equal here stay equal, and dense tensors dense. The nearest in size come first. Some may be
  /// invalid.
  std::vector<Sample> variations(const graph::Graph& graph) const;

 private:
  struct Input {
    Argument argument;
    /// Of a tensor.
    std::vector<int64_t> sizes;
    std::vector<int64_t> strides;
  };

  std::vector<Input> inputs_;
};

}  // namespace frit::compiler
