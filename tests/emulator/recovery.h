#pragma once

#include <dlfcn.h>

#include <cstdlib>

namespace frit::emulator {

/// The emulator's way to undo a failed assertion; null for a real GPU, which stays unusable.
inline auto find_recovery() {
  const char* path = std::getenv("FRIT_CUDA_DRIVER");
  void* driver = path != nullptr ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
  return reinterpret_cast<void (*)()>(driver != nullptr ? dlsym(driver, "frit_emulator_reset")
                                                        : nullptr);
}

}  // namespace frit::emulator
