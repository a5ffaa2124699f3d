#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "schedule/ir/buffer.h"
#include "schedule/ir/trace.h"
#include "target/target.h"

namespace frit::schedule {

enum class Binding : uint8_t {
  Serial,
  /// Runs `lanes` iterations at once. Only unrolled loops may be inside it.
  Vector,
  /// Every iteration is written out in one body, where they share what they have in common.
  Unroll,
  /// The M, N and K of a GEMM, which a GPU's tensor cores take together.
  Matrix,
};

enum class Role : uint8_t {
  /// Its iterations store different elements, in any order.
  Parallel,
  /// Its iterations are combined into the same elements, in any order.
  Reduced,
  /// Its iterations run one after another: the axis of a scan or of a scatter.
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
  /// Whether threads divide its iterations among themselves. On a GPU each iteration, or each
  /// vector, goes to a *team* of threads, which runs all that is inside together.
  bool is_threaded = false;
  /// Whether it becomes one loop for each piece of the cats that it crosses. If not, their pieces
  /// are chosen iteration by iteration, under masks.
  bool is_partitioned = false;
  /// Whether its iterations are taken from both ends in turn, so that threads get equal work where
  /// that grows along it.
  bool alternates_ends = false;
  /// On a GPU: how many of the team's threads take its iterations, or its vectors, round-robin.
  int threads = 1;
  /// On a GPU: how many rounds those threads make, if they are written out with no loop; else 0.
  int rounds = 0;
  /// On a GPU, where they are in a loop: how many are written out in each of its iterations.
  int batch = 1;
  /// On a GPU: how many iterations come before its first vector, which is fewer than `lanes`.
  /// Those, and the iterations after its last whole vector, run one by one.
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
};

/// How a result lies in its buffer.
struct BufferLayout : Placement {
  /// The tensor's own, unless packing widens it.
  DType dtype = DType::Float32;
  /// For an output: whether its stores may bypass the cache, in a call that outgrows it.
  bool may_stream = false;

  /// This and the fields below are for a scratch buffer. It holds this part of the tensor.
  std::optional<Window> window;
  /// How many elements it has beyond the window, which may start as far into it.
  int margin = 0;
  /// On a GPU: how many elements pass before its rows move to other banks.
  std::optional<int64_t> swizzle_period;
  /// For a packed copy: where its last panel begins and ends, if that may not be full. It is zeroed
  /// first, since stale bits might be subnormals, which are slow.
  std::optional<std::pair<sym::Expr, sym::Expr>> cleared;

  /// Lays the window out densely, in its order.
  void fit_window();
  /// Rounded up, so that the next buffer is aligned.
  sym::Expr scratch_bytes(const Target& target) const;
};

/// The axes of C in the GEMM `C[M, N] = A[M, K] * B[K, N]`. Each also names the operand that has
/// it. A *line* is the K elements at one position on such an axis: a row of A, or a column of B.
enum class GemmAxis : uint8_t { M, N };

constexpr GemmAxis other(GemmAxis axis) { return axis == GemmAxis::M ? GemmAxis::N : GemmAxis::M; }
/// Its position in C, or in its operand, of that rank.
constexpr int axis_of(GemmAxis axis, int rank) { return rank - (axis == GemmAxis::M ? 2 : 1); }

/// The layout of a packed operand: [lines / width, K, width].
struct Panels {
  /// With 1, the copy is a plain matrix.
  int64_t width = 1;
  /// That of the copy, if it is wider than the operand's.
  std::optional<DType> dtype;
  /// The part of K that is packed at a time is known to be a multiple of this.
  int64_t k_multiple = 1;
};

/// How a block of a GPU passes the operands of a GEMM's tile through shared memory.
struct Staging {
  /// Powers of two, which the tile may not fill.
  int64_t m = 0;
  int64_t n = 0;
  /// In each slot of a circular buffer.
  int64_t k = 0;
  int slots = 2;
  /// The operands' own, for tensor cores; else the product's.
  DType dtype = DType::Float32;

  bool is_for_tensor_cores() const { return is_half(dtype); }
};

/// Two more copies of a packed operand, with its layout: see `Schedule::pack_by_loops`.
struct WordCopies {
  GemmAxis of = GemmAxis::M;
  Buffer scaled;
  Buffer sums;
};

/// What each iteration of a stage computes, and how that reaches memory.
struct Result {
  /// `tensor[destination] = element`
  struct Store {
    /// If there are any: for each copy of the unrolled loops, a number to multiply by first.
    std::vector<double> factors;
  };
  /// `tensor[destination] += element`, over the reduced loops in any order.
  struct Reduce {
    graph::Op combiner = graph::Op::Add;
    graph::Reduce::Form form = graph::Reduce::Form::Plain;
    /// Whether the buffer holds partial results, with one axis for each loop that is not reduced.
    /// The stage that combines them reads them in place of `element.value`.
    bool is_partial = false;
  };
  /// `tensor[destination] = tensor[destination - 1] + element`, along `axis`.
  struct Scan {
    graph::Op combiner = graph::Op::Add;
    int axis = 0;
    /// Whether the buffer holds a tile along `axis`, which goes on from the end of the one before.
    bool resumes = false;
  };
  /// As a store or a reduction, but the destination along `axis` is looked up in the indices.
  struct Scatter {
    std::optional<graph::Op> combiner;
    int axis = 0;
    /// Whether updates are combined atomically, in any order.
    bool is_atomic = false;
  };
  /// `tensor[destination] += element * factor`, over K.
  struct Contract {
    Element factor;
    /// As in `graph::Matmul`.
    bool skips_zeros = false;
    /// How many consecutive values of k each iteration takes, for a dot-product instruction.
    int k_at_once = 1;
    std::optional<WordCopies> word_copies;
    std::optional<Staging> staging;
  };
  using Kind = std::variant<Store, Reduce, Scan, Scatter, Contract>;

  graph::Value tensor;
  Element element;
  Index destination;
  BufferLayout layout;
  Kind kind;

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(kind);
  }
  template <typename T>
  const T* as() const {
    return std::get_if<T>(&kind);
  }
  template <typename T>
  T* as() {
    return std::get_if<T>(&kind);
  }

  /// For a product: its element of A for M, or of B for N.
  const Element& operand(GemmAxis which) const {
    return which == GemmAxis::M ? element : std::get<Contract>(kind).factor;
  }
  /// What combines its values, unless they are stored as they are.
  std::optional<graph::Op> combiner() const;
  bool is_partial() const { return is<Reduce>() && as<Reduce>()->is_partial; }
  graph::Reduce::Form form() const {
    return is<Reduce>() ? as<Reduce>()->form : graph::Reduce::Form::Plain;
  }
  /// Applies `change` to each position in `element`, a factor and `destination`.
  void map_indices(const std::function<sym::Expr(const sym::Expr&)>& change);
};

/// An element of an input or an output that each iteration asks the cache to fetch. It may be out
/// of range.
struct Prefetch {
  Buffer buffer;
  sym::Expr offset;
  /// The serial loop whose iterations ask for it, if they are not those of the body.
  std::optional<sym::Symbol> loop;
  /// Whether `offset` counts from each of the body's loads from that buffer.
  bool follows_loads = false;
};

/// A bool in an input.
struct Flag {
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
/// it. A stage stores either outputs, or tensors that later stages read from scratch memory.
/// Reductions, scans and products are always of the second kind. A stage with no results only lends
/// its loops to others.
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
  /// Whether they run across the loops of that stage's own host as well.
  bool spans_outer_host = false;
  /// If that is false, an iteration of its innermost loop does nothing.
  std::optional<Flag> runs_if;

  bool fills_scratch() const { return results.empty() || results.front().layout.window; }
  bool multiplies() const { return !results.empty() && results.front().is<Result::Contract>(); }
  /// Whether it reduces, scans or multiplies into its first result.
  bool combines() const { return !results.front().is<Result::Store>(); }
  /// The stage must multiply.
  const Result::Contract& contract() const {
    return std::get<Result::Contract>(results.front().kind);
  }
  /// The stage must have one.
  const Axis& vector_loop() const;
  /// Whether the extent of another of its loops depends on the loop at `axis`.
  bool counts_tiles(int axis) const;
  /// `expr` in the first iteration of each unrolled loop.
  sym::Expr in_first_copy(const sym::Expr& expr) const;
  int rank() const { return static_cast<int>(axes.size()); }
};

}  // namespace frit::schedule
