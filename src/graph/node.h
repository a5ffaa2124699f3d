#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/op.h"
#include "support/collective.h"
#include "support/literal.h"
#include "symbolic/expr.h"

namespace frit::graph {

class Graph;

using Shape = std::vector<sym::Expr>;

/// A tensor: the position of its node in a graph. A scalar is a tensor of rank 0.
struct Value {
  int id = -1;

  friend auto operator<=>(const Value&, const Value&) = default;
};

struct TensorInput {
  int position = 0;
  DType dtype = DType::Float32;
  Shape shape;

  friend auto operator<=>(const TensorInput&, const TensorInput&) = default;
};

/// A number that the caller passes by value.
struct ScalarInput {
  int position = 0;
  DType dtype = DType::Float64;
  /// Stands for the number, cast to int64, in shapes.
  sym::Symbol symbol;

  friend auto operator<=>(const ScalarInput&, const ScalarInput&) = default;
};

struct Constant {
  Literal value;

  friend auto operator<=>(const Constant&, const Constant&) = default;
};

/// An extent, or any other symbolic integer, as an int64 scalar.
struct SizeValue {
  sym::Expr value;

  friend auto operator<=>(const SizeValue&, const SizeValue&) = default;
};

/// The int64 vector 0, 1, ..., extent - 1.
struct Iota {
  sym::Expr extent;

  friend auto operator<=>(const Iota&, const Iota&) = default;
};

/// The operands have one shape, except that those of rank 0 stand for every element.
struct Elementwise {
  Op op = Op::Add;
  /// The dtype that `Cast` and `Bitcast` give. Other operators ignore it.
  DType to = DType::Bool;

  friend auto operator<=>(const Elementwise&, const Elementwise&) = default;
};

/// The operand, which is bool. A false element is an error, with this message.
struct Check {
  std::string message;
  /// Whether the operands are instead a slice's start and the last that fits, which the host knows.
  /// Only the compiler sets it: see `segment/storage/checks.h`.
  bool is_of_start = false;

  friend auto operator<=>(const Check&, const Check&) = default;
};

/// The same elements in row-major order.
struct Reshape {
  Shape shape;
  /// Whether one entry may be -1, even at run time, and so be inferred.
  bool infers = true;
  /// Whether it only requires that the operand have this shape, axis by axis.
  bool is_check = false;

  friend auto operator<=>(const Reshape&, const Reshape&) = default;
};

/// Axis `i` of the result is axis `axes[i]` of the operand.
struct Permute {
  std::vector<int> axes;

  /// Moves one axis, and keeps the others in order.
  static Permute moving(int rank, int from, int to);

  friend auto operator<=>(const Permute&, const Permute&) = default;
};

/// Adds leading axes, and repeats the axes whose extent is 1.
struct Broadcast {
  Shape shape;

  friend auto operator<=>(const Broadcast&, const Broadcast&) = default;
};

/// A complex tensor as a real one, with a last axis for its two parts. No node computes on complex
/// numbers, and `as_pairs` removes them before the compiler sees a graph.
struct AsReal {
  friend auto operator<=>(const AsReal&, const AsReal&) = default;
};

/// The reverse of `AsReal`.
struct AsComplex {
  friend auto operator<=>(const AsComplex&, const AsComplex&) = default;
};

/// Element `i < extent` along `axis` is the operand's `start + i * step`, which must exist: front
/// ends clamp. A negative step walks backwards, which is how a flip is written.
struct Slice {
  int axis = 0;
  sym::Expr start;
  sym::Expr extent;
  int64_t step = 1;

  friend auto operator<=>(const Slice&, const Slice&) = default;
};

/// Sliding windows along `axis`, which then counts them. A new last axis runs through each. Element
/// `j < size` of window `i < count` is the operand's `i * step + j * dilation`, which must exist.
///
///   x[8], 3 windows of 2, step 2, dilation 3      [[x0, x3], [x2, x5], [x4, x7]]
struct Unfold {
  int axis = 0;
  sym::Expr count;
  sym::Expr size;
  int64_t step = 1;
  int64_t dilation = 1;

  /// How much of the axis they span, if there is any element in them.
  sym::Expr reach() const { return (count - 1) * step + (size - 1) * dilation + 1; }

  friend auto operator<=>(const Unfold&, const Unfold&) = default;
};

/// Element `[i0, i1, ...]` is the operand's at `index`, which is written in those loop variables.
/// Only the compiler adds it.
struct Reindex {
  Shape shape;
  std::vector<sym::Expr> index;

  friend auto operator<=>(const Reindex&, const Reindex&) = default;
};

/// `extent` elements along `axis`, from the second operand on. That *start* is an int32 or int64
/// scalar. One at which they do not all exist is an error. If the result has no elements, only a
/// start that is a constant or a size is checked.
struct DynamicSlice {
  int axis = 0;
  sym::Expr extent;
  /// Whether such a start moves to the nearest that fits instead.
  bool clamps = false;

  friend auto operator<=>(const DynamicSlice&, const DynamicSlice&) = default;
};

/// The operands are a base, an update of the same rank, and a start for each axis. The result is
/// the base, with the update written from the starts on. They are as for `DynamicSlice`.
struct UpdateSlice {
  bool clamps = false;

  friend auto operator<=>(const UpdateSlice&, const UpdateSlice&) = default;
};

/// Surrounds the first operand along `axis` with the second, a scalar. A negative width crops.
struct Pad {
  int axis = 0;
  sym::Expr before;
  sym::Expr after;
  /// Whether it is a convolution's own. A GEMM may then leave out its products with those zeros, as
  /// PyTorch's do, even where the other factor is infinite.
  bool is_implicit = false;

  friend auto operator<=>(const Pad&, const Pad&) = default;
};

/// The operands end to end along `axis`. They have one dtype and rank, and may be empty.
struct Cat {
  int axis = 0;
  /// As for the `Pad` that it comes from.
  bool is_implicit = false;

  friend auto operator<=>(const Cat&, const Cat&) = default;
};

/// Combines the elements along `axes`, each of which stays, with extent 1. The order is
/// unspecified, but the same in every call. No elements give the combiner's identity.
struct Reduce {
  /// Cuts one of the axes into blocks that are reduced apart, the last of which may be short. That
  /// axis then has an element for each block. The compiler uses it to reduce in two stages.
  struct Blocks {
    int axis = 0;
    int64_t size = 1;

    friend auto operator<=>(const Blocks&, const Blocks&) = default;
  };

  /// What a sum adds for each element `x`.
  enum class Form : uint8_t {
    Plain,
    /// `exp(x - m)`, where `m` is the greatest of the elements, clamped to be finite. It is for a
    /// GPU: see `segment/gpu/reductions.cpp`.
    Exponentials,
    /// `x`, which is a product that need not be rounded first, as in a `Matmul`.
    Products,
  };

  /// One for which `is_combiner` holds.
  Op combiner = Op::Add;
  /// In rising order.
  std::vector<int> axes;
  std::optional<Blocks> blocks;
  Form form = Form::Plain;

  friend auto operator<=>(const Reduce&, const Reduce&) = default;
};

/// Element `i` along `axis` combines the operand's elements up to `i`, in order. Each step rounds.
struct Scan {
  Op combiner = Op::Add;
  int axis = 0;

  friend auto operator<=>(const Scan&, const Scan&) = default;
};

/// Sorts each row along the last axis, and gives the int64 positions that its first `count`
/// elements came from. Equal elements keep their order, -0.0 equals 0.0, and every NaN is the same
/// greatest value. The operand is int32, int64, float32 or float64.
///
///   [5, 9, 2, 9], count 3, descending        [1, 3, 0]
struct Sort {
  /// Kernels count positions in 32 bits.
  static constexpr int64_t kLongestRow = (int64_t{1} << 31) - 1;

  sym::Expr count;
  bool is_descending = false;

  friend auto operator<=>(const Sort&, const Sort&) = default;
};

/// The operands are a source and int64 indices, whose shapes differ only along `axis`. With axis 1,
/// `result[i, j] = source[i, indices[i, j]]`. An index outside the source is an error.
struct Gather {
  int axis = 0;

  friend auto operator<=>(const Gather&, const Gather&) = default;
};

/// The operands are a base, int64 indices and updates. The last two have one shape, which differs
/// from the base's only along `axis`. With axis 1, the result starts as the base, and then for each
/// `j` in order `result[i, indices[i, j]]` becomes `updates[i, j]`, or is combined with it. An
/// index outside the base is an error.
struct Scatter {
  std::optional<Op> combiner;
  int axis = 0;

  friend auto operator<=>(const Scatter&, const Scatter&) = default;
};

/// `result[..., i, j]` is the sum over `k` of `a[..., i, k] * b[..., k, j]`, in an order that is
/// unspecified, but the same in every call. A product need not be rounded before it is added. The
/// operands have one floating dtype, or int8. Halves give float32, which front ends then round
/// once, and int8 gives int32, which wraps.
///
/// As in PyTorch, batches broadcast, and a vector is a row (`a`) or a column (`b`) whose axis the
/// result lacks. Specialising leaves only the plain form: matrices with equal batch shapes.
struct Matmul {
  /// A chain's kernel takes this many rows at a time, and walks their columns in blocks.
  struct Tile {
    enum class Kind : uint8_t {
      /// One thread takes the tile, and a vector holds several rows.
      RowsInLanes,
      /// The same for few rows, with vectors along the columns.
      ColumnsInLanes,
      /// A GPU's block takes it. Shared memory has no room for whole rows of scores, so each pass
      /// computes them again.
      Shared,
    };

    int64_t rows = 1;
    int64_t columns = 1;
    Kind kind = Kind::RowsInLanes;

    friend auto operator<=>(const Tile&, const Tile&) = default;
  };

  /// Whether `b`, which then has no batch, is `[j, k]`, as the weight of a linear layer is.
  bool transposes_second = false;
  /// Whether a zero of `a` adds nothing, even where `b` is infinite or NaN: it is a mask's. On a
  /// CPU the operands are then not halves.
  bool skips_zeros = false;
  /// Whether `a` may be rounded to the half that `b` was widened from, to use tensor cores.
  bool may_round_first = false;
  /// Only the compiler sets it, for the products of a chain: see `segment/chains/chains.h`. A third
  /// operand then has a bool for each block of each tile, and the chain may skip the false ones.
  std::optional<Tile> tile;
  /// If positive, it is a chain's product of `a` transposed, which sums over the rows. The tiles
  /// are dealt round-robin to this many groups, and the result has their sums, end to end along M.
  int64_t row_groups = 0;

  friend auto operator<=>(const Matmul&, const Matmul&) = default;
};

/// Every rank of a group has one of these, with an operand of the same shape `[n, ...]`, whose
/// *block* `i` is the `n / ranks` rows from `i * n / ranks` on. Rank `r` gets:
///
///   all_reduce       [n, ...]                 the operands, combined in an unspecified order
///   reduce_scatter   [n / ranks, ...]         block r of that
///   all_gather       [ranks * n, ...]         the operands, end to end
///   all_to_all       [ranks, n / ranks, ...]  block r of each operand
struct Collective {
  CollectiveKind kind = CollectiveKind::AllReduce;
  /// For the first two.
  std::optional<ops::Combine> combiner;
  /// In a group.
  int ranks = 1;
  Groups groups;
  /// If there is one, it takes the place of the job's ranks and of `groups`.
  std::shared_ptr<const ForeignCollective> foreign;

  friend auto operator<=>(const Collective&, const Collective&) = default;
};

/// Runs `body` `count` times, or never if that is negative. The body's inputs are an int64 counter
/// from 0, and then the operands; its outputs replace the first of those, the *carried* tensors,
/// for the next iteration. Its shapes use the symbols of the graph around it. The node itself has
/// no meaningful value: see `LoopResult`.
struct Loop {
  sym::Expr count;
  std::shared_ptr<const Graph> body;

  int carried_count() const;
  /// Specialising decides it. Any other carried tensor alternates between two buffers.
  bool updates_in_place(int carried) const;

  friend auto operator<=>(const Loop&, const Loop&) = default;
};

/// A carried tensor of the operand, which is a loop, after its last iteration.
struct LoopResult {
  int position = 0;

  friend auto operator<=>(const LoopResult&, const LoopResult&) = default;
};

/// The operand, written to memory by one kernel and read back by later ones.
struct Boundary {
  /// Why the compiler added it, if it did. The text lives as long as the process.
  std::string_view reason;
  /// If not, that kernel chooses its layout.
  bool is_row_major = false;
  /// Whether it is computed only for the errors that this may raise: see
  /// `segment/storage/checks.h`.
  bool is_probe = false;

  friend auto operator<=>(const Boundary&, const Boundary&) = default;
};

using Operation = std::variant<TensorInput, ScalarInput, Constant, SizeValue, Iota, Elementwise,
                               Check, Reshape, Permute, Broadcast, AsReal, AsComplex, Slice, Unfold,
                               Reindex, DynamicSlice, UpdateSlice, Pad, Cat, Reduce, Scan, Sort,
                               Gather, Scatter, Matmul, Collective, Loop, LoopResult, Boundary>;

/// "reshape", or an elementwise operator's own name.
std::string_view name_of(const Operation& operation);

struct Node {
  Operation operation;
  std::vector<Value> operands;
  DType dtype = DType::Float32;
  Shape shape;
  /// The operator that the user called, for messages.
  std::string label;

  int rank() const { return static_cast<int>(shape.size()); }

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&operation);
  }

  template <typename... Ts>
  bool is() const {
    return (std::holds_alternative<Ts>(operation) || ...);
  }

  bool applies(Op op) const {
    const auto* elementwise = as<Elementwise>();
    return elementwise != nullptr && elementwise->op == op;
  }

  bool is_input() const { return is<TensorInput, ScalarInput>(); }
  /// Whether each element comes from the same element of each operand.
  bool is_pointwise() const { return is<Elementwise, Check>(); }
  bool is_probe() const { return is<Boundary>() && as<Boundary>()->is_probe; }
  bool is_foreign() const { return is<Collective>() && as<Collective>()->foreign; }
  /// Whether it only changes how its one operand is indexed.
  bool is_view() const { return is<Reshape, Permute, Broadcast, Slice, Unfold, Reindex>(); }
  /// Whether it is a view that may leave out elements.
  bool is_partial_view() const { return is<Slice, Unfold>(); }
  /// Whether it is always in memory, and so is never computed within the kernel of a reader.
  bool is_stored() const {
    return is<Boundary, Scatter, UpdateSlice, Sort, Collective, Loop, LoopResult>();
  }

  friend auto operator<=>(const Node&, const Node&) = default;
};

}  // namespace frit::graph
