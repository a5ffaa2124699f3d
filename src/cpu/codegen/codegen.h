#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "cpu/host/machine.h"
#include "kernel/ir/ir.h"
#include "runtime/failure.h"

namespace frit::cpu {

using runtime::Failure;

/// Runs one box of a nest's grid. `bounds` has a begin and an end for each threaded loop.
using NestFunction = void (*)(const uint64_t* slots, const int64_t* bounds, std::byte* scratch,
                              Failure* failure);

std::string nest_name(size_t nest);

/// A module of LLVM IR with one `NestFunction` for each of the kernel's nests.
std::string generate(const kernel::Kernel& kernel, const Machine& machine);

}  // namespace frit::cpu
