#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "accuracy.h"
#include "graph/graph.h"
#include "schedule/commands.h"

namespace frit::fuzz {

inline constexpr std::string_view kCheckMessage = "a condition is false";

/// A tensor argument, before it is given memory.
struct TensorRecipe {
  /// Both ends are included.
  struct Range {
    int64_t low = 0;
    int64_t high = 0;
  };

  /// The memory of an earlier input, which differs only along `axis`. There this one ends where
  /// that one does if `step` is 1, runs backwards if it is -1, and repeats an element if it is 0.
  struct Overlap {
    int position = 0;
    int axis = 0;
    int64_t step = 1;
  };

  DType dtype = DType::Float32;
  std::vector<int64_t> sizes;
  /// Decides the strides and the place. Calls that share it have layouts of one kind.
  uint64_t layout_seed = 0;
  uint64_t value_seed = 0;
  /// No element is zero, and everything between the elements is.
  bool is_divisor = false;
  /// It may be written, so no two of its elements share memory.
  bool is_updated = false;
  /// For indices, and factors whose sums must be exact: every element is in it, and what lies
  /// between the elements is not.
  std::optional<Range> range;
  std::optional<Overlap> overlap;
};

/// The arguments of one call.
using Call = std::vector<std::variant<TensorRecipe, Number, ComplexNumber>>;

/// A graph, and all that is needed to try it.
struct Case {
  uint64_t seed = 0;
  Device device;
  graph::Graph graph;
  /// One for each node.
  std::vector<Accuracy> accuracies;
  /// Made in order, on one `compiler::Program`.
  std::vector<Call> calls;
  /// Whether an integer divisor may hold a zero.
  bool may_divide_by_zero = false;
  /// Whether the indices of a gather or a scatter, or the start of a slice, may be out of range.
  bool may_index_out_of_range = false;
  /// Whether the condition of a check may be false.
  bool may_fail_a_check = false;
  /// The values of FRIT_CPU, FRIT_DISABLE and FRIT_TOP_K_BYTES.
  std::string cpu;
  std::string disabled;
  std::string top_k_bytes;
  /// Takes the place of the compiler's own.
  std::optional<schedule::Commands> schedule;
};

}  // namespace frit::fuzz
