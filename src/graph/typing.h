#pragma once

#include <span>
#include <string_view>

#include "graph/node.h"

namespace frit::graph {

struct TensorType {
  DType dtype = DType::Float32;
  Shape shape;
};

/// The dtype and shape that `operation` gives. Raises an error, which starts with `label`, if it is
/// wrong whatever the symbols stand for.
TensorType infer_type(const Operation& operation, std::span<const Node* const> operands,
                      std::string_view label);

/// False only if they differ whatever the symbols stand for.
bool may_be_equal(const Shape& a, const Shape& b);

bool is_permutation(std::span<const int> axes, int rank);

}  // namespace frit::graph
