#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/op.h"
#include "support/literal.h"
#include "symbolic/expr.h"

// A kernel as loops of explicit vector instructions, in SSA form. On a GPU it is the program of one
// thread, and a vector is a few of that thread's registers.

namespace frit::kernel {

/// A scalar if `lanes` is 1, else a vector.
struct Type {
  DType dtype = DType::Int64;
  int lanes = 1;

  friend auto operator<=>(const Type&, const Type&) = default;
};

/// "float32x8"
std::string to_string(Type type);

/// An instruction, and the value that it gives.
using Id = int;
using Block = std::vector<Id>;

/// Which lanes take part: a bool for each, or one for all. Without it, all do. A lane that does not
/// touches no memory, and what it loads is zero.
using Mask = std::optional<Id>;

/// The same in every lane.
struct Constant {
  Literal value;
  friend auto operator<=>(const Constant&, const Constant&) = default;
};

/// The scalar in one of the launch's slots.
struct Parameter {
  int slot = 0;
  friend auto operator<=>(const Parameter&, const Parameter&) = default;
};

/// The buffer whose address is in one of the launch's slots.
struct BufferParameter {
  int slot = 0;
  friend auto operator<=>(const BufferParameter&, const BufferParameter&) = default;
};

/// Spreads the rows of a buffer over the banks of shared memory. Element `e` lies at
/// `e ^ (e / period % 8 * n)`, where `n` elements make 16 bytes. No access crosses such a chunk.
struct Swizzle {
  /// In elements: a power of two, and at least 128 bytes.
  int64_t period = 0;
  friend auto operator<=>(const Swizzle&, const Swizzle&) = default;
};

/// A new buffer, at a byte offset in scratch memory: the thread's on a CPU, and the launch's on a
/// GPU. The offset is a multiple of 16.
struct Scratch {
  Id offset = 0;
  /// On a GPU, whether it is in the block's shared memory instead.
  bool is_shared = false;
  std::optional<Swizzle> swizzle;
  /// With several, it is a circular buffer: each iteration of a loop reads one slot, and fills the
  /// one that the last iteration read.
  int slots = 1;
  friend auto operator<=>(const Scratch&, const Scratch&) = default;
};

/// On a CPU: a buffer to load from. It is the part of `buffer` from `offset` on if the scalar
/// `condition` is true, and otherwise `length` zeros.
struct BufferOrZeros {
  Id buffer = 0;
  Id offset = 0;
  Id condition = 0;
  int64_t length = 0;
  friend auto operator<=>(const BufferOrZeros&, const BufferOrZeros&) = default;
};

/// Where this call's share of a threaded loop begins, or ends.
struct ShareBound {
  int loop = 0;
  bool is_end = false;
  friend auto operator<=>(const ShareBound&, const ShareBound&) = default;
};

/// On a GPU: this thread's number in its block.
struct ThreadIndex {
  friend auto operator<=>(const ThreadIndex&, const ThreadIndex&) = default;
};

/// On a GPU: this block's number in its launch.
struct BlockIndex {
  friend auto operator<=>(const BlockIndex&, const BlockIndex&) = default;
};

/// Operands have the result's lanes. An integer divisor is not zero.
struct Apply {
  graph::Op op = graph::Op::Add;
  std::vector<Id> operands;
  /// Index arithmetic does not overflow in any lane that is used, so it need not wrap.
  bool is_index = false;
  friend auto operator<=>(const Apply&, const Apply&) = default;
};

/// `sum + a * b`, of floats, in one rounding where the machine can. On a CPU the factors may
/// instead be bfloat16 for a float32 sum, or narrow integers for an int32 one. Each then holds 32
/// bits of them for every lane, or for all, and all their products are added. Subnormals may then
/// count as zero, in the operands and in the result.
struct MultiplyAdd {
  Id a = 0;
  Id b = 0;
  Id sum = 0;
  friend auto operator<=>(const MultiplyAdd&, const MultiplyAdd&) = default;
};

/// The quotient of two integers taken as unsigned. The divisor is not zero.
struct Quotient {
  Id dividend = 0;
  Id divisor = 0;
  friend auto operator<=>(const Quotient&, const Quotient&) = default;
};

/// The vector 0, 1, 2, ...
struct LaneIndex {
  friend auto operator<=>(const LaneIndex&, const LaneIndex&) = default;
};

struct Splat {
  Id scalar = 0;
  friend auto operator<=>(const Splat&, const Splat&) = default;
};

/// Lane `k` is element `picks[k]` of the sources laid end to end. They have one type.
struct Shuffle {
  std::vector<Id> sources;
  std::vector<int> picks;
  friend auto operator<=>(const Shuffle&, const Shuffle&) = default;
};

/// On a CPU: lane `k` is lane `indices[k] % lanes` of `table`. The indices are integers as wide as
/// its elements.
struct Permute {
  Id table = 0;
  Id indices = 0;
  friend auto operator<=>(const Permute&, const Permute&) = default;
};

/// On a CPU: the same bytes, as lanes of another integer dtype.
struct Regroup {
  Id value = 0;
  friend auto operator<=>(const Regroup&, const Regroup&) = default;
};

/// The scalar that combines a vector's lanes, in halves.
struct CombineLanes {
  graph::Op combiner = graph::Op::Or;
  Id vector = 0;
  friend auto operator<=>(const CombineLanes&, const CombineLanes&) = default;
};

/// On a GPU: `value`, as another thread of the warp has it. A *team* is an aligned run of threads
/// whose length is a power of two. All the threads of this one's team must run the instruction
/// together, and other teams need not.
struct Exchange {
  enum class Partner : uint8_t {
    /// The thread whose number is this one's, xor `distance`.
    Xor,
    /// The thread `distance` below this one; this one itself, if that is outside the team.
    Below,
    /// The team's thread number `distance`.
    Fixed,
  };

  Id value = 0;
  Partner partner = Partner::Xor;
  int distance = 0;
  /// At most a warp.
  int team = 0;
  friend auto operator<=>(const Exchange&, const Exchange&) = default;
};

/// On a GPU: waits for the threads of this one's team, whose earlier stores it can then read.
struct Barrier {
  /// At most a warp, or else the whole block.
  int team = 0;
  friend auto operator<=>(const Barrier&, const Barrier&) = default;
};

/// Elements of a buffer: lane `k` is at `offset + k`, or at `offset + lane_offsets[k]`.
struct Address {
  Id buffer = 0;
  Id offset = 0;
  std::optional<Id> lane_offsets;
  /// On a GPU, how many lanes one instruction moves: a power of two, of at most 16 bytes, to which
  /// the address is aligned. It is 1 with `lane_offsets`.
  int width = 1;
  friend auto operator<=>(const Address&, const Address&) = default;
};

struct Load {
  Address address;
  Mask mask;
  friend auto operator<=>(const Load&, const Load&) = default;
};

struct Store {
  Address address;
  Id value = 0;
  Mask mask;
  /// A bool. Where it is true the store bypasses the cache, and is aligned to `alignment` bytes.
  std::optional<Id> streams_if;
  int alignment = 0;
  friend auto operator<=>(const Store&, const Store&) = default;
};

/// On a GPU: combines each lane of `value` into its element, atomically.
struct Combine {
  graph::Op combiner = graph::Op::Add;
  Address address;
  Id value = 0;
  Mask mask;
  friend auto operator<=>(const Combine&, const Combine&) = default;
};

/// On a GPU: starts to copy the lanes of its type from global to shared memory, or zeros where the
/// scalar `mask` is false. Both addresses have one width, of at least 4 bytes.
struct Copy {
  Address from;
  Address to;
  Id mask = 0;
  friend auto operator<=>(const Copy&, const Copy&) = default;
};

/// Makes a group of this thread's copies since the last.
struct CommitCopies {
  friend auto operator<=>(const CommitCopies&, const CommitCopies&) = default;
};

/// Waits until all this thread's groups of copies have arrived, but the last `pending`.
struct AwaitCopies {
  int pending = 0;
  friend auto operator<=>(const AwaitCopies&, const AwaitCopies&) = default;
};

/// On a GPU, by a whole warp: loads four squares of 8 x 8 halves from shared memory. Threads `8*k`
/// to `8*k + 7` give the rows of square `k`. Lane `k` of the int32 result is this thread's pair of
/// elements of that square, or of its transpose.
struct LoadMatrices {
  Address address;
  bool transposes = false;
  friend auto operator<=>(const LoadMatrices&, const LoadMatrices&) = default;
};

/// On a GPU, by a whole warp: adds a product of 16 x 16 by 16 x 8 halves to the variable `sums`, of
/// four float32. `a` has four squares from `LoadMatrices`, and `b` two.
struct MultiplyMatrices {
  DType dtype = DType::Float16;
  Id a = 0;
  Id b = 0;
  Id sums = 0;
  friend auto operator<=>(const MultiplyMatrices&, const MultiplyMatrices&) = default;
};

/// Asks the cache for a line. The address need not be valid.
struct Prefetch {
  Address address;
  friend auto operator<=>(const Prefetch&, const Prefetch&) = default;
};

/// Sets the launch's error if `condition` is true in any lane, and goes on. With an `index` and its
/// `extent`, it is an index out of range; without, it has the `message`.
struct FailIf {
  Id condition = 0;
  std::optional<Id> index;
  std::optional<Id> extent;
  std::string message;
  friend auto operator<=>(const FailIf&, const FailIf&) = default;
};

/// A mutable register, which carries a value between iterations. All other values are immutable.
struct Variable {
  Id initial = 0;
  friend auto operator<=>(const Variable&, const Variable&) = default;
};

struct Read {
  Id variable = 0;
  friend auto operator<=>(const Read&, const Read&) = default;
};

struct Assign {
  Id variable = 0;
  Id value = 0;
  friend auto operator<=>(const Assign&, const Assign&) = default;
};

/// Its value is the counter. It makes no iteration if `end <= begin`.
struct For {
  Id begin = 0;
  Id end = 0;
  int64_t step = 1;
  Block body;
  /// Whether its body is several iterations written out, so that a back end should not unroll it
  /// again.
  bool is_unrolled = false;
  friend auto operator<=>(const For&, const For&) = default;
};

struct If {
  Id condition = 0;
  Block body;
  friend auto operator<=>(const If&, const If&) = default;
};

using Operation =
    std::variant<Constant, Parameter, BufferParameter, Scratch, BufferOrZeros, ShareBound,
                 ThreadIndex, BlockIndex, Apply, MultiplyAdd, Quotient, LaneIndex, Splat, Shuffle,
                 Permute, Regroup, CombineLanes, Exchange, Barrier, Load, Store, Combine, Copy,
                 CommitCopies, AwaitCopies, LoadMatrices, MultiplyMatrices, Prefetch, FailIf,
                 Variable, Read, Assign, For, If>;

struct Instruction {
  Type type;
  Operation operation;
  friend auto operator<=>(const Instruction&, const Instruction&) = default;
};

/// The values that an operation reads, apart from those in its body.
std::vector<Id> operands_of(const Operation& operation);

/// A loop nest that depends on no other in its kernel. On a CPU, each call does one box of its
/// grid. On a GPU it is one launch.
struct Nest {
  Block body;
  /// The iterations of its threaded loops; on a GPU, just the number of blocks.
  std::vector<sym::Expr> grid;
  /// About how many instructions a scalar machine would run for the whole grid.
  sym::Expr work;
  /// On a GPU, for each block.
  int threads = 1;
  sym::Expr shared_bytes;
};

/// A launch passes 64-bit slots: the segment's inputs, its outputs, whether to stream, and then the
/// values of `integers`. A tensor's slot holds its address, and a scalar's its bits.
/// Offsets, counters and integers are int64, or on a GPU int32 where they all fit.
struct Kernel {
  /// On a GPU: adds `start * integers[stride]` bytes to the address in `slot`. The start is loaded
  /// from the tensor in `start_slot`, and must lie between 0 and `integers[last]`.
  struct Shift {
    int slot = 0;
    int start_slot = 0;
    DType start_dtype = DType::Int64;
    int last = 0;
    int stride = 0;
    /// If not, any other start sets the launch's error, and the kernel does nothing.
    bool clamps = false;
  };

  std::vector<Instruction> instructions;
  std::vector<Nest> nests;
  int tensor_slots = 0;
  int input_slots = 0;
  /// The slots of the inputs whose memory is also that of an output.
  std::vector<int> overwritten_slots;
  std::vector<sym::Expr> integers;
  std::vector<Shift> shifts;
  /// For each thread of a CPU; for all those of a GPU together.
  sym::Expr scratch_bytes;

  Type type(Id id) const { return instructions[id].type; }
  /// Null if the instruction is not a `T`.
  template <typename T>
  const T* as(Id id) const {
    return std::get_if<T>(&instructions[id].operation);
  }
  int streaming_slot() const { return tensor_slots; }
  int integer_slot(int k) const { return tensor_slots + 1 + k; }
};

std::string to_string(const Kernel& kernel);

}  // namespace frit::kernel
