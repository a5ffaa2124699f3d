#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "schedule/buffer.h"
#include "symbolic/scope.h"

namespace frit::schedule {

/// One element of a tensor.
struct Element {
  graph::Value value;
  Index index;
};

/// Tests that must all be non-negative.
using Condition = std::vector<sym::Expr>;

/// One step in computing an element: a load, a leaf, an elementwise operator, or a choice among the
/// pieces of a cat. Views leave no step, because they only change the index.
struct Use {
  graph::Value value;
  Index index;
  /// Outside it the index may be out of range, so nothing may be loaded or raised there.
  Condition condition;
  /// Earlier uses: an operator's operands, or the pieces that a cat may choose.
  std::vector<int> operands;
  /// For a cat: piece `k + 1`, or a later one, is chosen where `boundaries[k] >= 0`.
  std::vector<sym::Expr> boundaries;
  /// For a load.
  std::optional<Buffer> buffer;
  sym::Expr offset;
};

/// All that goes into some elements, each step once.
struct Trace {
  /// Depth first, so that few values are live at a time.
  std::vector<Use> uses;
  /// The use that gives each element asked for.
  std::vector<int> roots;
};

/// Works back from `elements` to the tensors in `memory`. A cat whose piece `scope` can tell is
/// passed through like a view, so a narrower scope gives a shorter trace.
///
///   y = cat([-x[4:], x[:4]])      y[i], 0 <= i < 8:  x[i+4] if i < 4; neg; x[i-4] if i >= 4;
///   choose
///                                 y[i], 4 <= i < 8:  x[i-4]
Trace trace(const graph::Graph& graph, const std::map<graph::Value, Placement>& memory,
            std::span<const Element> elements, const sym::Scope& scope);

/// For each use, whether its result changes with `variable`.
std::vector<bool> changes_with(const Trace& trace, const graph::Graph& graph, sym::Symbol variable);

/// About how many instructions the use takes.
int cost(const Use& use, const graph::Graph& graph);

}  // namespace frit::schedule
