#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "frit/array.h"
#include "graph/graph.h"
#include "symbolic/assumptions.h"

// What a plan assumes of the call that it is compiled for, beyond what the graph requires.

namespace frit::compiler {

/// What a plan is for, beyond its guards.
struct Variant {
  const backend::Backend* backend = nullptr;
  /// On a GPU, that of each input's address: see `schedule::Segment`.
  std::optional<std::vector<int>> alignments;
  /// Whether an input that the graph updates may share memory with another.
  bool inputs_overlap = false;

  static Variant of(const backend::Backend& backend, std::span<const Argument> arguments,
                    bool inputs_overlap = false);

  const Target& target() const { return backend->target(); }

  friend bool operator==(const Variant&, const Variant&) = default;
};

/// A plan's parameters: the graph's symbols, and then the strides of each tensor among the inputs.
/// Raises an error if the arguments are not what the graph declares.
std::vector<int64_t> parameters_of(const graph::Graph& graph, std::span<const Argument> arguments);

/// Whether a graph with constant shapes is too small for the details of a schedule to matter.
/// In a loop they add up.
bool has_only_small_tensors(const graph::Graph& graph);
/// Keeps a plan to such calls, so that a large one gets a plan of its own.
void assume_small(const graph::Graph& graph, sym::Assumptions& assumptions);

/// Makes constants of extents that are 1, and of short innermost extents such as a head size,
/// unless `has_varied` says that the symbol has been seen with another value.
void pin_short_extents(const graph::Graph& graph, std::span<const Argument> arguments,
                       const std::vector<bool>& has_varied, sym::Assumptions& assumptions);

/// The strides of each input of the specialised `graph`, as products of extents wherever the
/// example is dense. Any other stride stays a parameter, from `first_stride` on.
std::vector<graph::Shape> assume_strides(const graph::Graph& graph, int first_stride,
                                         sym::Assumptions& assumptions);

}  // namespace frit::compiler
