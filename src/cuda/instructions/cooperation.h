#pragma once

#include <string>

#include "cuda/instructions/expression.h"
#include "cuda/instructions/prelude.h"
#include "kernel/ir/ir.h"

// What threads do with one another: shuffles, barriers, atomics and the tensor cores' GEMMs.

namespace frit::cuda {

Expression write_exchange(Prelude& prelude, const kernel::Exchange& exchange, DType dtype,
                          const Expression& value);

Expression write_barrier(Prelude& prelude, const kernel::Barrier& barrier);

/// Combines `value` into the element at `pointer`, atomically and with the combiner's own rounding.
Expression write_atomic(Prelude& prelude, graph::Op combiner, DType dtype,
                        const Expression& pointer, const Expression& value);

/// Names `void (float* sums, const int* a, const int* b)`.
std::string define_matrix_product(Prelude& prelude, DType dtype);

}  // namespace frit::cuda
