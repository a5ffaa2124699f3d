#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "kernel/lower/context.h"
#include "schedule/ir/access.h"

namespace frit::kernel {

/// One value to store, and the offset of its element in terms of the loop variables.
struct Write {
  sym::Expr offset;
  Id value = 0;
};

/// A store that was emitted.
struct Written {
  Id store = 0;
  sym::Expr offset;
  schedule::Pattern pattern = schedule::Pattern::Dense;
};

using Stores = std::map<schedule::Buffer, std::vector<Written>>;

/// Which earlier loads of the same address may stand for a new one.
enum class Reuse : uint8_t {
  /// None, and it is not hoisted either. This is for a buffer that the loop writes.
  Nothing,
  /// Those with its mask.
  Equal,
  /// Those with no mask too.
  Unmasked,
};

/// Lowers the loads and stores of one body, each in the best form that its own offset allows.
class Memory {
 public:
  Memory(Context& context, const Lanes& lanes, const sym::Scope& scope)
      : context_(context),
        builder_(context.builder),
        indices_(context.indices),
        lanes_(lanes),
        scope_(scope) {}

  /// Where the condition fails, a lane may have any value. `neighbours` are the offsets of the
  /// loads from this buffer under this condition: strided loads that interleave share their
  /// vectors.
  Id load(Id buffer, const sym::Expr& offset, Mask condition = {}, Reuse reuse = Reuse::Unmasked,
          std::span<const sym::Expr> neighbours = {});

  /// On a GPU: the same, but those lanes are zero.
  Id load_or_zero(Id buffer, const sym::Expr& offset, Id condition);

  /// On a CPU: the same, if the innermost loop that changes `offset` walks a short run of elements,
  /// and changes none of the `tests` that make `condition`. The loads in it then need no mask,
  /// since they read either that run or zeros.
  std::optional<Id> load_from_run(Id buffer, const sym::Expr& offset, Id condition,
                                  const schedule::Condition& tests,
                                  std::span<const sym::Expr> neighbours);

  /// Strided writes that fill one another's gaps are interleaved, and those that make a square
  /// block are transposed, so that both are stored densely.
  std::vector<Written> store(Id buffer, std::vector<Write> writes);

  /// On a GPU: combines `value` into what is there, atomically.
  void combine(graph::Op combiner, Id buffer, const sym::Expr& offset, Id value);

  /// Asks for the lines that a load at `offset` would touch.
  void prefetch(Id buffer, const sym::Expr& offset);

  /// Of `count` elements, from `offset` in the first lane.
  Address dense(Id buffer, const sym::Expr& offset, int count = 1);

 private:
  Id load_shuffled(Id buffer, const sym::Expr& offset, std::span<const sym::Expr> neighbours,
                   Mask mask, Reuse reuse);
  std::optional<Id> load_nearby(Id buffer, const sym::Expr& offset, Reuse reuse);
  void store_interleaved(Id buffer, std::span<const Write> group, std::vector<Written>& written);
  void store_transposed(Id buffer, std::span<const Write> group, const sym::Expr& slope,
                        std::vector<Written>& written);
  Id emit(Type type, const Load& load, Reuse reuse);
  Id store_vector(Address address, Id vector, Mask active);
  /// `active`, in a thread that has something to store.
  Mask store_mask(Mask active);

  void note_width(const Address& address, const sym::Expr& offset);
  Address scattered(Id buffer, const sym::Expr& offset);
  int64_t stride(const sym::Expr& offset) const;
  schedule::Pattern pattern(const sym::Expr& offset) const;
  /// The mask whose lane `k` is lane `picks[k]` of `mask`, or false if that is `lanes_.count`.
  Mask spread(Mask mask, std::vector<int> picks);

  Context& context_;
  Builder& builder_;
  Indices& indices_;
  const Lanes& lanes_;
  const sym::Scope& scope_;
};

}  // namespace frit::kernel
