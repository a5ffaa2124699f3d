#pragma once

#include <span>

#include "frit/array.h"
#include "graph/node.h"

namespace frit::reference {

/// Fills `result` from two row-major operands. Accumulates as `compute_reduce` does.
void compute_matmul(const graph::Matmul& matmul, std::span<const ArrayView> operands,
                    const Array& result);

}  // namespace frit::reference
