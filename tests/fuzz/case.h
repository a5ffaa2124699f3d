#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "accuracy.h"
#include "graph/graph.h"

namespace frit::fuzz {

/// A tensor argument, before it is given memory.
struct TensorRecipe {
  DType dtype = DType::Float32;
  std::vector<int64_t> sizes;
  /// Decides the strides and the place. Calls that share it have layouts of one kind.
  uint64_t layout_seed = 0;
  uint64_t value_seed = 0;
  /// No element is zero, and everything between the elements is.
  bool is_divisor = false;
};

/// The arguments of one call.
using Call = std::vector<std::variant<TensorRecipe, Number>>;

/// A graph, and all that is needed to try it.
struct Case {
  uint64_t seed = 0;
  graph::Graph graph;
  /// One for each output.
  std::vector<Accuracy> accuracies;
  /// Made in order, on one `compiler::Program`.
  std::vector<Call> calls;
  /// Whether an output is an integer quotient whose divisor may hold a zero.
  bool may_divide_by_zero = false;
  /// The values of FRIT_CPU and FRIT_DISABLE.
  std::string cpu;
  std::string disabled;
};

}  // namespace frit::fuzz
