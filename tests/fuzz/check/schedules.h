#pragma once

#include <span>
#include <string>

#include "case.h"
#include "frit/array.h"

namespace frit::fuzz {

/// `test`, with random commands that the compiler accepts for its first call. A case that is not
/// one kernel takes none, and comes back as it was.
Case with_random_schedule(const Case& test);

/// Whether the compiler accepts `commands` for the case's graph and these arguments.
bool is_legal(const schedule::Commands& commands, const Case& test,
              std::span<const Argument> arguments);

/// As a method of Python's `Stage`.
std::string spell(const schedule::Command::Action& action);

/// A line for each command.
std::string describe(const schedule::Commands& commands);

}  // namespace frit::fuzz
