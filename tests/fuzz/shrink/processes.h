#pragma once

#include <string>

#include "case.h"

namespace frit::fuzz {

/// Shrinks `test`, which the shell command `repeat` tries, to the smallest case that fails in the
/// same way. Writes that to `script`, and gives what it printed. Each attempt is a process, since
/// the failure may be a crash.
std::string shrink_in_processes(const Case& test, const std::string& repeat,
                                const std::string& script);

}  // namespace frit::fuzz
