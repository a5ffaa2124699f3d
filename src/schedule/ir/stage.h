#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "schedule/ir/buffer.h"
#include "schedule/ir/trace.h"
#include "support/target.h"

namespace frit::schedule {

enum class Binding : uint8_t {
  Serial,
  /// Runs `lanes` trips at once. Only unrolled loops may be inside it.
  Vector,
  /// Every trip is written out in one body, where they share what they have in common.
  Unroll,
  /// The rows, the columns and the terms of a product, which a GPU's tensor cores take together.
  Matrix,
};

enum class Role : uint8_t {
  /// Its trips store different elements, in any order.
  Parallel,
  /// Its trips are combined into the same elements, in any order.
  Reduced,
  /// Its trips run one after another: the axis of a scan or of a scatter.
  Sequential,
};

/// The greatest value of a loop's extent: `min(16, n - 16*i)` becomes 16.
sym::Expr without_short_tiles(const sym::Expr& extent);

/// One loop, from 0 to `extent`.
struct Axis {
  sym::Symbol variable;
  /// Positive. In a tile it depends on the variable of the loop over tiles.
  sym::Expr extent;
  Role role = Role::Parallel;
  Binding binding = Binding::Serial;
  int lanes = 1;
  /// Whether threads divide its trips among themselves. On a GPU each trip, or each vector, goes to
  /// a *team* of threads, which runs all that is inside together.
  bool is_threaded = false;
  /// Whether it becomes one loop for each piece of the cats that it crosses. If not, their pieces
  /// are chosen trip by trip, under masks.
  bool is_partitioned = false;
  /// On a GPU: how many of the team's threads take its trips, or its vectors, in turn.
  int threads = 1;
  /// On a GPU: how many turns each of them gets, if those are written out with no loop; else 0.
  int rounds = 0;
  /// On a GPU, where they are in a loop: how many are written out in each of its iterations.
  int batch = 1;
  /// On a GPU: how many trips come before its first vector, which is fewer than `lanes`. Those, and
  /// the trips after its last whole vector, run one by one.
  sym::Expr peeled;

  sym::Expr full_extent() const { return without_short_tiles(extent); }
  sym::Expr most_vectors() const {
    return peeled != 0 ? sym::floor_div(full_extent(), lanes) : sym::ceil_div(full_extent(), lanes);
  }
};

/// "serial", "threads+vector", "team+vector" and so on.
std::string binding_name(const Axis& axis);

/// The part of a tensor that some loops use: `extents[k]` elements from `corner[k]` on each axis.
struct Window {
  Index corner;
  graph::Shape extents;
  /// The axes in the order that those loops walk them, outermost first.
  std::vector<int> order;

  /// Dense, in that order.
  Placement placement(Buffer buffer) const;
};

/// Scratch buffers are whole multiples of this many bytes.
inline int scratch_granule(const Target& target) {
  return target.gpu ? target.vector_bytes : kCacheLineBytes;
}

/// What each trip of a stage computes, and where that goes.
struct Result {
  /// The tensor that it makes.
  graph::Value tensor;
  /// An element of `tensor`, or of what a reduction, a scan or a scatter combines into it. For a
  /// product it is of the first operand.
  Element element;
  /// The element of `tensor`. A scatter looks up the coordinate along its axis instead.
  Index destination;
  Placement placement;
  /// What a scratch buffer holds.
  std::optional<Window> window;
  /// Whether its stores may bypass the cache, in a call that moves more than the cache holds.
  bool may_stream = false;
  /// Whether it holds partial results of the reduction, with one axis for each loop that is not
  /// reduced. The stage that combines them reads them in place of `element.value`.
  bool is_partial = false;
  /// On a GPU: how many elements of a scratch buffer pass before its rows move to other banks.
  std::optional<int64_t> swizzle_period;
  /// How many elements its scratch buffer has beyond the window, which may start as far into it.
  int margin = 0;
  /// For a product: the element of the second operand that `element` is multiplied by.
  std::optional<Element> factor;
  /// For a product: whether each trip takes the next term too.
  bool takes_pairs = false;
  /// For a packed copy: whether it holds halves as float32.
  bool is_widened = false;
  /// For a packed copy: where its last panel begins and ends, if that may not be full. It is zeroed
  /// first, since stale bits might be subnormals, which are slow.
  std::optional<std::pair<sym::Expr, sym::Expr>> cleared;

  bool is_plain() const { return element.value == tensor; }
  DType stored_dtype(const graph::Graph& graph) const {
    return is_widened ? DType::Float32 : graph[tensor].dtype;
  }
  /// The size of its scratch buffer, rounded up so that the next is aligned.
  sym::Expr scratch_bytes(const graph::Graph& graph, const Target& target) const;
  /// Applies `change` to each position in `element`, `factor` and `destination`.
  void map_indices(const std::function<sym::Expr(const sym::Expr&)>& change);
};

/// An element of an input or an output that each trip asks the cache to fetch. It may be out of
/// range.
struct Prefetch {
  Buffer buffer;
  sym::Expr offset;
  /// The serial loop whose trips ask for it, if they are not those of the body.
  std::optional<sym::Symbol> loop;
};

/// Where a stage runs: inside the first `depth` loops of another, before that one's own work.
struct Anchor {
  int stage = 0;
  int depth = 0;

  friend bool operator==(const Anchor&, const Anchor&) = default;
};

/// How a block of a GPU passes the operands of a product's tile through shared memory.
struct Staging {
  /// Powers of two, which the tile may not fill.
  int64_t rows = 0;
  int64_t columns = 0;
  /// In each slot of a circular buffer.
  int64_t terms = 0;
  int slots = 2;
  /// The operands' own, for tensor cores; else the product's.
  DType dtype = DType::Float32;

  bool is_for_tensor_cores() const { return is_half(dtype); }
};

/// A loop nest and what it stores. Its indices are expressions over its own loops and those around
/// it. A stage stores either outputs, or tensors that later stages read from scratch memory.
/// Reductions, scans and products are always of the second kind.
struct Stage {
  /// Outermost first.
  std::vector<Axis> axes;
  std::vector<Result> results;
  std::optional<Anchor> anchor;
  /// The stages whose scratch buffers it reads.
  std::vector<int> sources;
  std::vector<Prefetch> prefetches;
  /// Whether its reductions run across the loops around it in its anchor's stage too. Their results
  /// are then ready when that stage ends.
  bool spans_host = false;
  /// Whether it is a scatter whose updates are combined atomically, in any order.
  bool is_atomic = false;
  std::optional<Staging> staging;

  bool fills_scratch() const { return results.front().window.has_value(); }
  bool multiplies() const { return results.front().factor.has_value(); }
  int rank() const { return static_cast<int>(axes.size()); }
};

}  // namespace frit::schedule
