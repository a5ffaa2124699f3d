#include "tensors/loans.h"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

namespace frit::python {
namespace {

struct Held {
  Event done;
  std::vector<nb::object> loans;
};

/// The interpreter's lock guards it. It is never destroyed, since the interpreter goes first.
std::list<Held>& held() {
  static auto& instance = *new std::list<Held>;
  return instance;
}

}  // namespace

Loans::Loans(const Inputs& inputs, const Executable& executable) : device_(inputs.origin().device) {
  for (const size_t position : inputs.gpu_loans()) {
    arrays_.push_back(nb::borrow(inputs.owner(position)));
    is_updated_ |= std::ranges::count(executable.updated_inputs(), position) != 0;
  }
}

void Loans::hold(Stream stream) const {
  if (arrays_.empty()) return;
  const Event done(device_, stream);
  if (is_updated_) {
    const nb::gil_scoped_release unlocked;
    done.wait();
  }
  held().push_back({done, arrays_});
  return_loans();
}

void return_loans() {
  // Ending a loan may run Python code, and so another call, which must find the list in order.
  std::list<Held> ended;
  while (!held().empty() && held().front().done.is_reached()) {
    ended.splice(ended.end(), held(), held().begin());
  }
}

void forget_loans() { std::exchange(held(), {}); }

}  // namespace frit::python
