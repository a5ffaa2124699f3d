#pragma once

#include <vector>

#include "bindings.h"
#include "frit/device.h"
#include "frit/fusion.h"
#include "tensors/inputs.h"

namespace frit::python {

/// The arrays on a GPU that other libraries than PyTorch have lent to a call. Such a library does
/// not know the call's stream. It may reuse the memory as soon as the loan ends, and read it as
/// soon as the call returns.
class Loans {
 public:
  Loans() = default;
  Loans(const Inputs& inputs, const Executable& executable);

  /// Keeps them until the work so far on `stream` is done, and waits for that if any is updated.
  void hold(Stream stream) const;

 private:
  std::vector<nb::object> arrays_;
  Device device_;
  bool is_updated_ = false;
};

/// Ends the loans whose work is done.
void return_loans();
/// Ends them all, while their libraries are still there to take them. It is for a process's exit.
void forget_loans();

}  // namespace frit::python
