#pragma once

#include <optional>
#include <string>

#include "case.h"

namespace frit::fuzz {

/// Makes the case's calls on the compiler and on the reference interpreter, and describes their
/// first disagreement. Adds the graph and each call's arguments to the trace as it goes.
std::optional<std::string> find_disagreement(const Case& test);

}  // namespace frit::fuzz
