#pragma once

#include <span>
#include <string_view>

#include "frit/array.h"
#include "graph/node.h"

// The nodes whose elements depend on many others. Each function fills `result`, and all its tensors
// are row-major. An index out of range raises an error that starts with `label`.

namespace frit::reference {

/// Accumulates float32 in double and float64 in long double, and rounds once.
void compute_reduce(const graph::Reduce& reduce, const ArrayView& operand, const Array& result);

void compute_scan(const graph::Scan& scan, const ArrayView& operand, const Array& result);

void compute_sort(const graph::Sort& sort, const ArrayView& operand, const Array& result);

void compute_gather(const graph::Gather& gather, std::span<const ArrayView> operands,
                    const Array& result, std::string_view label);

void compute_scatter(const graph::Scatter& scatter, std::span<const ArrayView> operands,
                     const Array& result, std::string_view label);

/// Accumulates as `compute_reduce` does.
void compute_matmul(const graph::Matmul& matmul, std::span<const ArrayView> operands,
                    const Array& result);

}  // namespace frit::reference
