#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "case.h"
#include "frit/array.h"

namespace frit::fuzz {

/// What the reference interpreter gives; nothing if it raises an error that `test` may raise.
std::optional<std::vector<Array>> expected_results(const Case& test,
                                                   std::span<const Argument> arguments);

/// Makes the case's calls on the compiler and on the reference interpreter, and describes their
/// first disagreement. Adds the graph and each call's arguments to the trace as it goes.
std::optional<std::string> find_disagreement(const Case& test);

}  // namespace frit::fuzz
