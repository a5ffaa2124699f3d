#pragma once

#include <memory>
#include <span>
#include <string>

#include "cuda/codegen/codegen.h"
#include "runtime/kernel.h"

namespace frit::cuda {

/// A kernel for any `cuda::Device` that can run `image`, a cubin or PTX. Each loads it at its first
/// launch. The arguments must outlive the result.
std::unique_ptr<runtime::Kernel> make_kernel(const std::string& image,
                                             std::span<const Entry> entries);

}  // namespace frit::cuda
