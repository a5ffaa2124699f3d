#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cpu/host/machine.h"

// LLVM's optimiser, code generator and linker. Everything here is safe to call from any thread.

namespace frit::cpu {

/// Turns a module of LLVM IR, as text, into an object file. Faulty IR is an `InternalError`.
std::string compile_object(std::string_view module, const Machine& machine);

/// An object file, linked into this process for as long as this lives.
class LoadedObject {
 public:
  explicit LoadedObject(std::string_view object);
  ~LoadedObject();

  /// The address of a function that the object defines. The first call does the linking, and
  /// finds what the object calls in the C library.
  void* find(std::string_view name) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

std::string llvm_version();

}  // namespace frit::cpu
