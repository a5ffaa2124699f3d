#pragma once

#include <string>
#include <string_view>

#include "cuda/driver/driver_api.h"
#include "target/target.h"

// What GPUs are like. Nothing here makes a context.

namespace frit::cuda {

/// The best-known GPU of an architecture such as "sm_90". It needs no driver. An unknown name is an
/// error that lists the known ones.
Gpu typical_gpu(std::string_view architecture);

/// One of this machine's GPUs.
class InstalledGpu {
 public:
  /// Raises an error if there is none with that index.
  explicit InstalledGpu(int index);

  static int count();
  /// The index of the one whose context is current on this thread, or else 0.
  static int current();

  /// A `CUdevice`.
  int handle() const { return handle_; }
  int attribute(Attribute attribute) const;

  /// Raises an error if it is too old for Frit.
  Gpu properties() const;

  /// "cuda:0, NVIDIA H100 80GB HBM3, sm_90"
  std::string description() const;

 private:
  int architecture() const;

  int index_;
  int handle_ = 0;
};

}  // namespace frit::cuda
