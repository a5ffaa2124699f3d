#pragma once

#include "kernel/ir/ir.h"

namespace frit::kernel {

/// Raises an `InternalError`, with the reason, at an operand that is out of scope or of the wrong
/// type, an illegal vectorisation, a missing barrier, or a team that may not all reach a barrier or
/// an exchange. On a GPU such faults would give wrong numbers or a hang, and only sometimes.
void validate(const Kernel& kernel);

}  // namespace frit::kernel
