#pragma once

#include <string>

#include "cuda/instructions/prelude.h"

// Tensor cores and asynchronous copies, which only PTX reaches without a header.

namespace frit::cuda {

/// Names `void (T* shared, const T* global, bool on)`, which copies `width` elements, or zeros.
std::string define_copy(Prelude& prelude, DType dtype, int width);
/// Names `void ()`.
std::string define_commit(Prelude& prelude);
std::string define_await(Prelude& prelude, int pending);

/// Names `void (int* fragments, const T* row)`.
std::string define_matrix_load(Prelude& prelude, DType dtype, bool transposes);
/// Names `void (float* sums, const int* a, const int* b)`.
std::string define_matrix_product(Prelude& prelude, DType dtype);

}  // namespace frit::cuda
