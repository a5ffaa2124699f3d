#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

namespace frit::fuzz {

struct PythonDefinition {
  /// A `with` block that defines `fd`. Its variables are named as the graph's nodes and symbols.
  std::string source;
  /// What the API cannot say. Something of the same dtype and shape stands in for each.
  std::set<std::string> lacks;
};

PythonDefinition spell_definition(const graph::Graph& graph);

/// A Python expression with exactly this value, NaN's bits included.
std::string spell_number(const Number& number);

}  // namespace frit::fuzz
