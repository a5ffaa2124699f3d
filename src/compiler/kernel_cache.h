#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "backend/backend.h"
#include "kernel/ir/ir.h"
#include "support/options.h"

namespace frit::compiler {

/// Compiles `kernel`, unless some living plan has the same source for the same back end, or the
/// disk cache has. The code is freed with the last plan that uses it, and keeps the first `label`
/// that it was given.
std::shared_ptr<const backend::Code> code_for(const kernel::Kernel& kernel, std::string_view label,
                                              const backend::Backend& backend,
                                              backend::Purpose purpose, const Options& options);

/// How many kernels this process has compiled.
int64_t compiled_kernel_count();
/// How many it has found on disk instead.
int64_t disk_cache_hit_count();

}  // namespace frit::compiler
