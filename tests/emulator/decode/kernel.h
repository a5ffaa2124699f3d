#pragma once

#include <span>

#include "machine/program.h"
#include "ptx/syntax.h"

namespace frit::emulator {

/// Decodes a kernel, with the functions that it calls inlined. `addresses` has an entry for each of
/// the module's variables, which counts for those in global and constant memory.
Program decode_kernel(const ptx::Module& module, const ptx::Function& kernel,
                      std::span<const uint64_t> addresses);

}  // namespace frit::emulator
