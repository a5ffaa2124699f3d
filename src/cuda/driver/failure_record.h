#pragma once

#include <array>
#include <cstdint>

#include "cuda/driver/driver_api.h"
#include "frit/device.h"
#include "runtime/failure.h"

// A kernel that meets an error fails a device assertion, as PyTorch's own do. That is the only way
// to make the next wait for the GPU fail, whichever library calls it, and to stop the kernels that
// are queued behind. It leaves the context unusable, and the driver says only that some assertion
// failed, so the kernel first writes what went wrong into host memory.

namespace frit::cuda {

struct FailureRecord {
  runtime::Failure::Kind kind = runtime::Failure::Kind::None;
  /// These two are also the arguments of the kernel's `vprintf`.
  int64_t index = 0;
  int64_t extent = 0;
  /// Zero until some thread claims the record.
  unsigned claim = 0;
  std::array<char, runtime::kLongestMessage + 1> message = {};
};

/// The address, on that GPU, of a new record for its kernels. It is never freed.
Address make_failure_record(Handle context, frit::Device device);

/// Raises the last error that a kernel has recorded, if any has.
void raise_recorded_failure();

}  // namespace frit::cuda
