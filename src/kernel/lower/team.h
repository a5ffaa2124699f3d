#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "kernel/ir/builder.h"
#include "kernel/lower/indices.h"
#include "kernel/lower/team_scratch.h"

namespace frit::kernel {

/// Some of a team's threads: `count` of them, whose numbers are `stride` apart. Both are powers of
/// two, so the set is that of the threads whose numbers differ only in one run of bits.
struct Threads {
  int stride = 1;
  int count = 1;
};

/// The threads of a GPU that run one trip of a nest's threaded loops together: one thread, part of
/// a warp, a warp or a block. This is what they share: scratch memory, barriers and collectives.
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

  struct Scanned {
    /// Over the threads up to this one, and over them all.
    Id prefix = 0;
    Id total = 0;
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

}  // namespace frit::kernel
