#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "kernel/lower/context.h"
#include "symbolic/assumptions.h"

namespace frit::kernel {

/// Memory that a team of a GPU's threads asks for.
struct ScratchName {
  /// One of the schedule's scratch buffers.
  int buffer = 0;
  /// 0 for that buffer itself; from 1 on, for the values that warps pass on while they fill it.
  int exchange = 0;

  friend auto operator<=>(const ScratchName&, const ScratchName&) = default;
};

/// Where the buffers of one team lie. One that has no place stays in registers.
struct ScratchLayout {
  struct Place {
    bool is_shared = false;
    /// In bytes, within the team's part of shared or of global memory.
    sym::Expr offset;
  };

  std::map<ScratchName, Place> places;
  sym::Expr shared_bytes;
  sym::Expr global_bytes;
};

/// Gives shared memory to the tiles of products, and then to the smallest buffers while it lasts.
/// The rest get global memory.
ScratchLayout lay_out_scratch(const std::map<ScratchName, sym::Expr>& sizes, int64_t shared_bytes,
                              const schedule::Schedule& schedule);

/// Some of a team's threads: `count` of them, whose numbers are `stride` apart. Both are powers of
/// two, so the set is that of the threads whose numbers differ only in one run of bits.
struct Threads {
  int stride = 1;
  int count = 1;
};

/// The threads of a GPU that run one iteration of a nest's threaded loops together: one thread,
/// part of a warp, a warp or a block. This is what they share: scratch memory, barriers and
/// collectives.
class Team {
 public:
  /// Where a team is among the others.
  struct Seat {
    /// This thread's number in the team.
    Id thread = 0;
    /// In bytes, where the team's part of shared memory starts, and that of global memory.
    Id shared_start = 0;
    Id global_start = 0;
  };

  /// A value that each thread has, and how to combine them.
  struct Partial {
    graph::Op combiner = graph::Op::Add;
    Id value = 0;
  };

  Team(Builder& builder, Indices& indices, const sym::Scope& scope, int size, Seat seat,
       const ScratchLayout& layout)
      : builder_(builder),
        indices_(indices),
        scope_(scope),
        size_(size),
        seat_(seat),
        layout_(layout) {}

  int size() const { return size_; }
  /// This thread's position in the set of `threads` that it belongs to.
  Id position(Threads threads);
  /// A bool: whether that is 0. Nothing, if it must be.
  Mask is_first(Threads threads);

  /// Starts to fill a buffer.
  Id open(ScratchName name, DType dtype, const sym::Expr& bytes,
          std::optional<Swizzle> swizzle = {});
  /// Whether every load from a buffer takes its value from the register that was stored.
  bool holds_in_registers(Id buffer) const { return in_registers_.contains(buffer); }
  /// Before filling buffers: waits until what they last held has been read.
  void await_readers(std::span<const Id> buffers);
  /// After filling buffers: waits until every thread has done its part.
  void await_writers(std::span<const Id> buffers);
  /// Runs `emit`, whose code is in a loop.
  void repeating(const std::function<void()>& emit);

  /// Combines each value across `threads`, which all get the result. They share their barriers.
  /// `buffer` names the scratch buffer that this is for.
  std::vector<Id> combine(std::vector<Partial> partials, Threads threads, int buffer);
  /// Scans across `count` neighbouring threads.
  Scanned scan(Partial partial, int count, int buffer);

  /// The buffers that the code so far loads from.
  std::map<ScratchName, sym::Expr> sizes_read() const;

 private:
  Id butterfly(Partial partial, Threads threads);
  std::vector<Id> combine_warps(std::span<const Partial> partials, Threads in_warp, Threads warps,
                                int buffer);
  Address elements(Id buffer, Id slot, int lanes);

  Builder& builder_;
  Indices& indices_;
  const sym::Scope& scope_;
  int size_;
  Seat seat_;
  const ScratchLayout& layout_;
  std::map<Id, std::pair<ScratchName, sym::Expr>> opened_;
  std::set<Id> in_registers_;
  bool is_in_loop_ = false;
};

class GpuContext final : public Context {
 public:
  using Context::Context;

  bool holds_in_registers(Id buffer) const override { return team->holds_in_registers(buffer); }
  Scanned scan(graph::Op combiner, Id value, int threads, int buffer) override {
    return team->scan({combiner, value}, threads, buffer);
  }

  /// The team of the nest that is being lowered.
  Team* team = nullptr;
};

}  // namespace frit::kernel
