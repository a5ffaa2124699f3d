#pragma once

#include <span>
#include <string_view>

#include "frit/array.h"
#include "graph/op.h"

namespace frit::reference {

/// Fills `result` with `op` of `operands`, which are row-major and have its shape or rank 0.
/// An approximate operator is the C library's function on doubles, rounded to the dtype.
/// An integer division by zero raises an error that starts with `label`.
void compute_elementwise(graph::Op op, std::span<const ArrayView> operands, const Array& result,
                         std::string_view label);

/// The same for scalars, with a result of `dtype`. It allocates nothing.
Literal compute_scalar(graph::Op op, std::span<const Literal> operands, DType dtype,
                       std::string_view label);

}  // namespace frit::reference
