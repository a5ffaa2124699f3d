#pragma once

#include <exception>
#include <optional>

#include "bindings.h"
#include "frit/fusion.h"
#include "tensors/inputs.h"
#include "tensors/outputs.h"

namespace frit::python {

/// What `Executable::run` or `capture` takes, made from Python's objects.
struct Call {
  /// `named` is null if the caller names no device. If it raises an error, so do the other ranks.
  Call(const Executable& executable, nb::handle sequence, const Device* named);

  const Inputs inputs;
  RunOptions options;
  Outputs outputs;
};

/// Makes the ranks that wait for this one's call of `executable` raise `error` too.
void withdraw(const Executable& executable, const std::exception& error);

}  // namespace frit::python
