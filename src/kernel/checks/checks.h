#pragma once

#include <string_view>

#include "kernel/ir/ir.h"

// Parts of `validate`. They assume that operands are in scope and of the right types.

namespace frit::kernel {

/// `reason` completes a sentence about the instruction.
[[noreturn]] void refuse(Id id, std::string_view reason);

/// Each wide access can be one instruction, and its offset does not contradict its alignment.
void check_widths(const Kernel& kernel, const Nest& nest);

/// A team reaches each barrier and exchange together. Where threads share a scratch buffer, a
/// barrier of them all separates its loads, its stores and its atomics from one another.
void check_teams(const Kernel& kernel, const Nest& nest);

}  // namespace frit::kernel
