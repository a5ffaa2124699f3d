#pragma once

#include <string>
#include <string_view>

#include "api/builder/definition.h"
#include "frit/fusion.h"

// A definition's primitives as JSON. Stored models have this text, so what it means never changes:
// docs/deploying.md describes it. A primitive that changes must still be read from its old form.

namespace frit::api {

/// Leaves out the requirements, which are code. Raises an error for a loop or a collective.
std::string write_graph(const Definition& definition);

/// Adds to a fusion that is empty.
void read_graph(std::string_view text, Fusion& fusion);

}  // namespace frit::api
