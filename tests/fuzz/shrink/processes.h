#pragma once

#include <string>

#include "case.h"

namespace frit::fuzz {

/// Shrinks `test`, which the shell command `repeat` tries, and gives what the smallest case that
/// fails in the same way printed. Each attempt is a process, since the failure may be a crash.
std::string shrink_in_processes(const Case& test, const std::string& repeat);

}  // namespace frit::fuzz
