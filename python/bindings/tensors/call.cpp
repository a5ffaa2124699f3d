#include "tensors/call.h"

#include <string>

#include "frit/communicator.h"

namespace frit::python {
namespace {

/// A negative index stands for the inputs' GPU, or else the current one.
std::optional<Device> resolve(const Device* named, const Inputs& inputs) {
  if (named == nullptr) return std::nullopt;
  if (named->index >= 0) return *named;
  if (!inputs.origin().device.is_cpu()) return inputs.origin().device;
  return Device::cuda(nb::cast<int>(import_module("frit.runtime.devices").attr("current_gpu")()));
}

/// The `what` of one of Python's errors starts with the whole stack, which crowds out the message.
std::string reason_for(const std::exception& error) {
  const auto* raised = dynamic_cast<const nb::python_error*>(&error);
  if (raised == nullptr) return error.what();
  return nb::bytes(nb::str(raised->value()).attr("encode")("utf-8", "replace")).c_str();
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
  const std::string reason = reason_for(error);
  const nb::gil_scoped_release waiting;
  Communicator::withdraw(reason);
}

}  // namespace frit::python
