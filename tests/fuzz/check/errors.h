#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "case.h"
#include "frit/array.h"

// The errors that a case may raise, and what it may have written by then.

namespace frit::fuzz {

/// Runs `work`, and gives the error that it raised, if `test` may raise it. Others pass through.
std::optional<std::string> expected_error(const Case& test, const std::function<void()>& work);

/// What the reference interpreter gives; nothing if it raises an error that `test` may raise.
std::optional<std::vector<Array>> expected_results(const Case& test,
                                                   std::span<const Argument> arguments);

struct State {
  Array elements;
  Accuracy accuracy;
};
using States = std::map<int, std::vector<State>>;

/// For a call that raises an error, what each updated input may hold, by position: its first
/// elements, or those after any write on the way to its update that comes before the first error.
/// An input that a loop writes while it can fail is left out.
States states_after_error(const Case& test, std::span<const Argument> arguments);

}  // namespace frit::fuzz
