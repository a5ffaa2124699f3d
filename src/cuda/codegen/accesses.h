#pragma once

#include "cuda/codegen/signature.h"
#include "cuda/codegen/values.h"
#include "cuda/instructions/prelude.h"
#include "kernel/ir/ir.h"

namespace frit::cuda {

/// Writes the instruction if it touches memory, and says whether it did. An access of width 1 is
/// for the current lane.
bool write_access(kernel::Id id, const kernel::Kernel& kernel, const Signature& signature,
                  Prelude& prelude, Values& values);

}  // namespace frit::cuda
