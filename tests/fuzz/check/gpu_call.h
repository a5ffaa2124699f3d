#pragma once

#include <span>

#include "compiler/program.h"
#include "frit/array.h"

namespace frit::fuzz {

/// Does what `program.run(arguments, outputs)` does, with the kernels on `gpu`.
///
/// The tensors are copied there and back with their strides, their overlaps and their alignment.
/// Each gets an allocation that ends where it does, so the emulator sees any access past it.
void run_on_gpu(const compiler::Program& program, std::span<const Argument> arguments,
                OutputAllocator& outputs, Device gpu);

/// Whether a GPU can be used after a call has raised an error, as only the emulator's can.
bool gpu_recovers();

}  // namespace frit::fuzz
