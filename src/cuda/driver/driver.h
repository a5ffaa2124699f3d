#pragma once

#include <optional>
#include <string>

#include "cuda/driver/driver_api.h"
#include "support/os/libraries.h"

namespace frit::cuda {

/// Raises an error that has the driver's words for `status`, and the remedy if there is one. For an
/// assertion that one of Frit's kernels has failed, it is that kernel's error.
[[noreturn]] void raise_status(const char* symbol, Status status);

struct Driver {
  FindSymbol find;
  FRIT_CUDA_DRIVER_FUNCTIONS(FRIT_ENTRY_POINT)
};

/// The file that FRIT_CUDA_DRIVER names, or else libcuda.so.1. The first call loads and initialises
/// it. Raises an error if there is no driver or no GPU, and in a child that was forked since then.
const Driver& driver();

/// Whether `driver` has succeeded, and still would.
bool is_driver_in_use();

/// With CUDA_FORCE_PTX_JIT, a cubin would be of no use to it.
bool is_ptx_forced();

/// The newest CUDA that it supports, such as "13.0".
std::string driver_version();

/// The first number of that; nothing if there is no driver. It does not initialise the driver, so
/// a child that is forked afterwards may still use it.
std::optional<int> driver_major_version();

}  // namespace frit::cuda
