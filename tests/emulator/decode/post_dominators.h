#pragma once

#include <span>

#include "machine/program.h"

namespace frit::emulator {

/// Marks branch targets, and gives each instruction its depth in the post-dominator tree. The last
/// instruction must be an exit.
///
/// The order of the text cannot serve instead: NVRTC puts cold blocks after the place where they
/// rejoin the rest.
void mark_reconvergence(std::span<Instruction> code);

}  // namespace frit::emulator
