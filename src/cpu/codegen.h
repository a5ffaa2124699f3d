#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "cpu/machine.h"
#include "kernel/ir.h"

namespace frit::cpu {

/// The first error of a launch. Generated code takes it as three words.
struct Failure {
  enum class Kind : int64_t { None, Division, Index };  // NOLINT(performance-enum-size): a word.

  Kind kind = Kind::None;
  int64_t index = 0;
  int64_t extent = 0;
};

/// Runs one box of a nest's grid. `bounds` has a begin and an end for each threaded loop.
using NestFunction = void (*)(const uint64_t* slots, const int64_t* bounds, std::byte* scratch,
                              Failure* failure);

std::string nest_name(size_t nest);

/// A module of LLVM IR with one `NestFunction` for each of the kernel's nests.
std::string generate(const kernel::Kernel& kernel, const Machine& machine);

}  // namespace frit::cpu
