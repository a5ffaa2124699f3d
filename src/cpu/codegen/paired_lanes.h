#pragma once

#include <vector>

#include "cpu/host/machine.h"
#include "kernel/ir/ir.h"

// Two bfloat16 share each 32 bits of a register. A shift widens the even ones and a mask the odd
// ones, with no shuffle, if the float32 vector may then hold its lanes in *paired* order:
//
//   bfloat16   a b c d e f g h            float32   a c e g b d f h
//
// Elementwise arithmetic does not notice, and narrowing puts the lanes back.

namespace frit::cpu {

/// For each instruction, whether it is a cast from or to bfloat16 whose other side has that order.
std::vector<bool> find_paired_casts(const kernel::Kernel& kernel, const Machine& machine);

}  // namespace frit::cpu
