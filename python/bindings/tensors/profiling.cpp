#include "tensors/profiling.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <utility>

namespace frit::python {
namespace {

/// Where this thread's calls add the time of each kernel, by its number.
thread_local std::vector<double>* kernel_seconds = nullptr;

class Timing {
 public:
  Timing() = default;
  ~Timing() { kernel_seconds = outer_; }
  Timing(const Timing&) = delete;
  Timing& operator=(const Timing&) = delete;

  const std::vector<double>& seconds() const { return seconds_; }

 private:
  std::vector<double> seconds_;
  std::vector<double>* outer_ = std::exchange(kernel_seconds, &seconds_);
};

}  // namespace

KernelWatch::KernelWatch(const PyTorch* torch, Device device)
    : profiler_(torch != nullptr && torch->is_profiling() ? torch : nullptr),
      seconds_(kernel_seconds),
      device_(device) {}

void KernelWatch::begin(int number, std::string_view label) {
  if (profiler_ != nullptr) {
    const nb::gil_scoped_acquire locked;
    event_ = profiler_->profiler_event(nb::cast("frit::" + std::string(label)));
    event_.attr("__enter__")();
  }
  number_ = number;
  start_ = std::chrono::steady_clock::now();
}

void KernelWatch::end() {
  if (seconds_ != nullptr) {
    if (!device_.is_cpu()) synchronize();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start_;
    if (std::ssize(*seconds_) <= number_) seconds_->resize(number_ + 1);
    (*seconds_)[number_] += time.count();
  }
  if (profiler_ != nullptr) {
    const nb::gil_scoped_acquire locked;
    std::exchange(event_, {}).attr("__exit__")(nb::none(), nb::none(), nb::none());
  }
}

void bind_profiling(nb::module_& module) {
  module.def("time_kernels", [](nb::handle run) {
    Timing timing;
    nb::object result = run();
    return std::pair(std::move(result), timing.seconds());
  });
}

}  // namespace frit::python
