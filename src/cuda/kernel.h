#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "cuda/codegen/codegen.h"
#include "runtime/kernel.h"

namespace frit::cuda {

/// Blocks along x and y, laid out as `Entry` says.
struct Blocks {
  unsigned x = 1;
  unsigned y = 1;

  /// Raises an error if no grid has as many as `count`, which is positive.
  static Blocks holding(int64_t count);
};

/// A kernel for any `cuda::Device` that can run `image`, a cubin or PTX. Each loads it at its first
/// launch. The arguments must outlive the result.
std::unique_ptr<runtime::Kernel> make_kernel(const std::string& image,
                                             std::span<const Entry> entries);

}  // namespace frit::cuda
