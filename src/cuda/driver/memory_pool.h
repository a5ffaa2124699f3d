#pragma once

#include <cstddef>

#include "cuda/driver/driver_api.h"
#include "cuda/driver/gpus.h"
#include "frit/device.h"

namespace frit::cuda {

/// A GPU's memory, for the calls whose library lends none. The driver's default pool gives up what
/// is free at each synchronisation, so this is a pool of Frit's own, which keeps it.
class MemoryPool {
 public:
  MemoryPool(Handle context, const InstalledGpu& gpu);

  /// Both are in the order of `stream`. Null means that the GPU is full.
  std::byte* allocate(size_t bytes, Stream stream) const;
  void free(std::byte* memory, Stream stream) const;

  /// Gives up what has been freed by work that has been waited for, and says how many bytes.
  size_t trim() const;

 private:
  Handle context_;
  /// Null on a GPU that has no pools, where freeing waits for the stream.
  Handle pool_ = nullptr;
};

}  // namespace frit::cuda
