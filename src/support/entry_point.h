#pragma once

#include <cstdlib>

#include "support/environment.h"

// For the libraries that are loaded by name: the CUDA driver, MPI and NCCL.

namespace frit {

/// The path that an environment variable gives, or else `name`, for the loader to find.
inline const char* library_named_by(const char* variable, const char* name) {
  return first_set({variable}) != nullptr ? std::getenv(variable) : name;
}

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
