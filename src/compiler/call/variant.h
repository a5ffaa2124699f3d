#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "frit/array.h"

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

}  // namespace frit::compiler
