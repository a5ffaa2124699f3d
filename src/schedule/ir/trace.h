#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "schedule/ir/buffer.h"
#include "schedule/ir/segment.h"
#include "symbolic/scope.h"

namespace frit::schedule {

/// One element of a tensor.
struct Element {
  graph::Value value;
  Index index;
  /// A packed copy to load it from. The index is then into that copy.
  std::optional<Placement> copy;
};

/// Tests that must all be non-negative.
using Condition = std::vector<sym::Expr>;

/// One step in computing an element: a load, a leaf, an elementwise operator, a choice among the
/// pieces of a cat, or the check of a gather's index, which later offsets then look up. Views leave
/// no step, because they only change the index.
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

  /// The `boundaries` of all its cats.
  std::vector<sym::Expr> boundaries() const;
};

/// What a trace makes of a reduction or a scan that is not in memory. A product is always a leaf.
enum class Reductions : uint8_t {
  /// A leaf.
  Opaque,
  /// A step whose operand is its first element, which shows the tensors behind it and their
  /// strides.
  SeenThrough,
};

/// Works back from `elements` to the inputs and the `held` tensors. A cat whose piece `scope` can
/// tell is passed through like a view, so a narrower scope gives a shorter trace.
///
///   y = cat([-x[4:], x[:4]])      y[i], i < 8:   x[i+4] if i < 4; neg; x[i-4] if i >= 4; choose
///                                 y[i], i >= 4:  x[i-4]
///
/// An element of a scatter stands for the check of one of its indices.
Trace trace(const Segment& segment, const std::map<graph::Value, Placement>& held,
            std::span<const Element> elements, const sym::Scope& scope, Reductions reductions);

/// The index that the check at `use` lets through.
sym::Expr looked_up(const Trace& trace, const graph::Graph& graph, int use,
                    const sym::Scope& scope);

/// For a gather or a scatter, the extent that its indices must be below.
const sym::Expr& indexed_extent(const graph::Graph& graph, graph::Value value);

/// If `use` chooses among the pieces of a cat, of which all but one are zero: that one's use.
std::optional<int> piece_among_zeros(const Trace& trace, const graph::Graph& graph, const Use& use);

/// Whether `use` is of a reduction, a scan or a product that no stage computes yet.
bool awaits_stage(const Use& use, const graph::Graph& graph);

/// For each use, whether its result changes with `variable`.
std::vector<bool> changes_with(const Trace& trace, const graph::Graph& graph, sym::Symbol variable);

/// About how many instructions the use takes.
int cost(const Use& use, const graph::Graph& graph);
int cost(const Trace& trace, const graph::Graph& graph);

}  // namespace frit::schedule
