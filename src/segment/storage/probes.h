#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "segment/example.h"

namespace frit::segment {

/// What a node that can fail requires, apart from all else that the node does.
struct Subject {
  enum class Rule : uint8_t { IsTrue, IsNonzero, IsIndex, IsStart, Runs };

  /// A condition, a divisor or indices, before any broadcast; a slice's start; or a loop.
  Value tensor;
  Rule rule = Rule::IsTrue;
  /// Of the axis that indices are for. For a start, how many fit.
  Expr extent;
  std::string message;

  friend auto operator<=>(const Subject&, const Subject&) = default;
};

/// None if `value` cannot fail, and several only for an update-slice.
std::vector<Subject> subjects_of(const Graph& graph, Value value);

/// Adds a bool tensor of its shape, whose elements cannot be computed unless it meets its rule. The
/// subject is in `graph`, and is no loop.
Value add_test(Graph& graph, const Subject& subject);

/// The same for a subject that the host can work out, as a check that nothing may use.
void add_host_test(Graph& graph, const Subject& subject);

/// Adds a probe, which makes a kernel compute all of `test`, and which nothing reads. It stores the
/// bools themselves if they are few, and otherwise reduces them.
void add_probe(Graph& graph, Value test, const Example& example);

}  // namespace frit::segment
