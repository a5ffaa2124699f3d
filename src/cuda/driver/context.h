#pragma once

#include <cstdint>

#include "cuda/driver/driver.h"

namespace frit::cuda {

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
