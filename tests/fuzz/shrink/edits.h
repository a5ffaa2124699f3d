#pragma once

#include <vector>

#include "case.h"

namespace frit::fuzz {

/// The tensor that the command names, if it names one.
graph::Value* tensor_of(schedule::Command& command);

/// `test` with other outputs, and without the nodes that only the old ones needed.
Case with_outputs(const Case& test, const std::vector<graph::Output>& outputs);

/// The cases that are one step simpler, the longest steps first. Inputs stay, even unused ones,
/// since shapes name their symbols.
std::vector<Case> simpler_cases(const Case& test);

}  // namespace frit::fuzz
