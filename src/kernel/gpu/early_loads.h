#pragma once

#include "kernel/ir/ir.h"

namespace frit::kernel {

/// Moves the loads of a GPU's thread from its inputs ahead of the arithmetic between them, so that
/// it waits for memory once, and not for each. NVIDIA's compilers leave them where they are.
///
///   a = load(x + i);  s += exp(a);            a = load(x + i);  b = load(x + i + 512);
///   b = load(x + i + 512);  s += exp(b);  ->  s += exp(a);  s += exp(b);
void issue_loads_early(Kernel& kernel);

}  // namespace frit::kernel
