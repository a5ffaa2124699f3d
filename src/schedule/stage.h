#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schedule/buffer.h"
#include "schedule/trace.h"

namespace frit::schedule {

enum class Binding : uint8_t {
  Serial,
  /// Runs `lanes` trips at once. Only unrolled loops may be inside it.
  Vector,
  /// Every trip is written out in one body, where they share what they have in common.
  Unroll,
};

/// The greatest value of a loop's extent: `min(16, n - 16*i)` becomes 16.
sym::Expr without_short_tiles(const sym::Expr& extent);

/// One loop, from 0 to `extent`.
struct Axis {
  sym::Symbol variable;
  /// Positive. In a tile it depends on the variable of the loop over tiles.
  sym::Expr extent;
  Binding binding = Binding::Serial;
  int lanes = 1;
  /// Whether threads divide its trips among themselves.
  bool is_threaded = false;
  /// Whether it becomes one loop for each piece of the cats that it crosses. If not, their pieces
  /// are chosen trip by trip, under masks.
  bool is_partitioned = false;

  sym::Expr full_extent() const { return without_short_tiles(extent); }
};

/// "serial", "threads+vector" and so on.
std::string binding_name(const Axis& axis);

/// An element that each trip of a stage computes and stores.
struct Result {
  Element element;
  Placement placement;
  /// Whether its stores may bypass the cache, in a call that moves more than the cache holds.
  bool may_stream = false;
};

/// An element of an input that each trip asks the cache to fetch. It may be out of range.
struct Prefetch {
  Buffer buffer;
  sym::Expr offset;
};

/// Where a stage runs: inside the first `depth` loops of another, before that one's own work.
struct Anchor {
  int stage = 0;
  int depth = 0;

  friend bool operator==(const Anchor&, const Anchor&) = default;
};

/// A loop nest and what it stores. Its indices are expressions over its own loops and those around
/// it. A stage stores either outputs, or one tensor that later stages read from scratch memory.
struct Stage {
  /// Outermost first.
  std::vector<Axis> axes;
  std::vector<Result> results;
  std::optional<Anchor> anchor;
  /// The size of its scratch buffer, if it fills one.
  sym::Expr scratch_bytes;
  /// The stages whose scratch buffers it reads.
  std::vector<int> sources;
  std::vector<Prefetch> prefetches;

  bool fills_scratch() const { return scratch_bytes != 0; }
  int rank() const { return static_cast<int>(axes.size()); }
};

}  // namespace frit::schedule
