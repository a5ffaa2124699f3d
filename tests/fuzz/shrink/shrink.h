#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "case.h"

namespace frit::fuzz {

/// A path to a simpler case: each step is a position among the `simpler_cases` of the one before.
/// A command line can so name a shrunk case.
using Edits = std::vector<size_t>;

Case edited(Case test, const Edits& edits);

/// Goes on until no further edit keeps the failure.
Edits shrink(Case test, const std::function<bool(const Case&, const Edits&)>& still_fails);

}  // namespace frit::fuzz
