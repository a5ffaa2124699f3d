#pragma once

#include <chrono>
#include <string_view>
#include <vector>

#include "bindings.h"
#include "frit/device.h"
#include "tensors/pytorch.h"

namespace frit::python {

/// Shows the kernels of one call to PyTorch's profiler, and times them for `time_kernels`.
class KernelWatch {
 public:
  /// `torch` is null if the call's tensors are not PyTorch's.
  KernelWatch(const PyTorch* torch, Device device);

  bool is_on() const { return profiler_ != nullptr || seconds_ != nullptr; }

  /// Neither needs the interpreter's lock.
  void begin(int number, std::string_view label);
  void end();

 private:
  const PyTorch* profiler_;
  std::vector<double>* seconds_;
  Device device_;

  // Of the kernel that is running. If it raises an error, dropping its event ends that.
  nb::object event_;
  int number_ = 0;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace frit::python
