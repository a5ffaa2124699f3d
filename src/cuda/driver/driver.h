#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cuda/driver/driver_api.h"
#include "support/os/libraries.h"

namespace frit::cuda {

/// Raises an error that has the driver's words for `status`, and the remedy if there is one. For an
/// assertion that one of Frit's kernels has failed, it is that kernel's error.
[[noreturn]] void raise_status(const char* symbol, Status status);

struct Driver {
  FindSymbol find;
  FRIT_CUDA_DRIVER_FUNCTIONS(FRIT_ENTRY_POINT)
};

/// The file that FRIT_CUDA_DRIVER names, or else libcuda.so.1. The first call loads and initialises
/// it. Raises an error if there is no driver or no GPU, and in a child that was forked since then.
const Driver& driver();

/// Whether `driver` has been loaded, and this process was not forked since.
bool is_driver_in_use();

/// Whether CUDA_FORCE_PTX_JIT is on, under which the driver ignores cubins.
bool is_ptx_forced();

/// The newest CUDA that it supports, such as "13.0".
std::string driver_version();

/// The first number of that; nothing if there is no driver. It does not initialise the driver, so
/// a child that is forked afterwards may still use it.
std::optional<int> driver_major_version();

/// Makes a context current on this thread for as long as it lives, and gives the driver to call in
/// it. The thread is left with the context that it had. No code of Frit's caller may run meanwhile,
/// since the CUDA runtime would take this context for its own choice.
class Entered {
 public:
  explicit Entered(Handle context) : driver_(driver()) {
    Handle current = nullptr;
    driver_.current_context(&current);
    has_pushed_ = current != context;
    if (has_pushed_) driver_.push_context(context);
  }
  ~Entered() {
    Handle popped = nullptr;
    if (has_pushed_) driver_.pop_context.unchecked(&popped);
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

  const Driver* operator->() const { return &driver_; }

 private:
  const Driver& driver_;
  bool has_pushed_ = false;
};

/// While any stream is being captured, the driver by default refuses the calls that a graph would
/// not repeat, such as freeing memory, and spoils that capture. This allows them on this thread,
/// for what has nothing to do with the graph.
class BesideCaptures : public Entered {
 public:
  explicit BesideCaptures(Handle context) : Entered(context) {
    (*this)->exchange_capture_mode(&mode_);
  }
  ~BesideCaptures() { (*this)->exchange_capture_mode.unchecked(&mode_); }
  BesideCaptures(const BesideCaptures&) = delete;
  BesideCaptures& operator=(const BesideCaptures&) = delete;

 private:
  int mode_ = kRelaxedCapture;
};

inline Address address_of(const void* memory) { return reinterpret_cast<uintptr_t>(memory); }

}  // namespace frit::cuda
