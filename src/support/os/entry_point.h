#pragma once

// For the libraries that are loaded by name: the CUDA driver, MPI and NCCL.

namespace frit {

/// A function whose result is zero for success. For any other, `kRaise` raises an error.
template <auto kRaise, typename Signature>
struct EntryPoint;

template <auto kRaise, typename... Parameters>
struct EntryPoint<kRaise, int(Parameters...)> {
  const char* symbol;
  int (*unchecked)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...); status != 0) kRaise(symbol, status);
  }
};

}  // namespace frit
