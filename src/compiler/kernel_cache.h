#pragma once

#include <memory>
#include <string>

#include "cpu/machine.h"
#include "kernel/ir.h"
#include "runtime/kernel.h"

namespace frit::compiler {

/// A kernel's machine code.
struct Code {
  std::string source;
  std::string object;
  /// Null if it is for a machine that is not this one.
  std::unique_ptr<runtime::Kernel> kernel;
};

inline std::string to_string(const std::shared_ptr<const Code>& code) { return code->source; }

/// Compiles `kernel`, unless some living plan has the same source for the same machine. The code is
/// freed with the last plan that uses it.
std::shared_ptr<const Code> code_for(const kernel::Kernel& kernel, const cpu::Machine& machine);

/// How many kernels this process has compiled.
int64_t compiled_kernel_count();

}  // namespace frit::compiler
