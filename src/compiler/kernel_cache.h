#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "backend/backend.h"
#include "kernel/ir.h"

namespace frit::compiler {

/// Compiles `kernel`, unless some living plan has the same source for the same back end. The code
/// is freed with the last plan that uses it, and keeps the first `label` that it was given.
std::shared_ptr<const backend::Code> code_for(const kernel::Kernel& kernel, std::string_view label,
                                              const backend::Backend& backend,
                                              backend::Purpose purpose);

/// How many kernels this process has compiled.
int64_t compiled_kernel_count();

}  // namespace frit::compiler
