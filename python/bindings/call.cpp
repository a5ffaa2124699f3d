#include "call.h"

#include "frit/communicator.h"

namespace frit::python {
namespace {

/// A negative index stands for the inputs' GPU, or else the current one.
std::optional<Device> resolve(const Device* named, const Inputs& inputs) {
  if (named == nullptr) return std::nullopt;
  if (named->index >= 0) return *named;
  if (!inputs.origin().device.is_cpu()) return inputs.origin().device;
  return Device::cuda(nb::cast<int>(import_module("frit._devices").attr("current_gpu")()));
}

}  // namespace

Call::Call(const Executable& executable, nb::handle sequence, const Device* named) try
    : inputs(sequence, executable),
      options{.device = resolve(named, inputs)},
      outputs(inputs, options.device.value_or(inputs.origin().device)) {
  options.returns_views = outputs.allows_views();
  options.stream = outputs.stream();
} catch (const std::exception& error) {
  withdraw(executable, error);
  throw;
}

void withdraw(const Executable& executable, const std::exception& error) {
  if (!executable.communicates()) return;
  const char* reason = error.what();
  const nb::gil_scoped_release waiting;
  Communicator::withdraw(reason);
}

}  // namespace frit::python
