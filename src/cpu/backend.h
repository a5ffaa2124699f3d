#pragma once

#include <string_view>

#include "backend/backend.h"
#include "frit/report.h"

// What the rest of Frit uses of this folder. A build without LLVM has absent.cpp in place of all
// its other files.

namespace frit::cpu {

/// For the CPU that `find_machine` finds by `name`.
const backend::Backend& find_backend(std::string_view name);

/// The same, but it is an error if this machine cannot run that CPU's code.
const backend::Backend& find_runnable_backend(std::string_view name);

/// Fills in the fields about LLVM, the CPU and its threads.
void describe_system(std::string_view name, SystemInfo& system);

}  // namespace frit::cpu
